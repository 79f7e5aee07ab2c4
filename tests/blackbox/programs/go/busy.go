// For test_generators_under_load.py: threads that do little but draw, beside threads that come and
// go, a collector at work, and data that looks like the runtime's generators.
package main

import (
	"bufio"
	"encoding/json"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const drawers = 4

var (
	// Every restore wipes these.
	marks *[drawers]atomic.Uint32
	lock  sync.Mutex
	// Each thread's first draws after the latest restore.
	firstDraws [drawers][]uint64

	// Laid out as the runtime's global generator is, and seeded as `twin` is.
	lookalike struct {
		lock, seed [4]uint64
		rand.ChaCha8
	}
	rounds atomic.Uint64
)

func draw(number int) {
	runtime.LockOSThread()
	for {
		if marks[number].Load() != 0 {
			rand.Uint64()
			continue
		}
		lock.Lock()
		marks[number].Store(1)
		firstDraws[number] = nil
		for range 200 {
			firstDraws[number] = append(firstDraws[number], rand.Uint64())
		}
		lock.Unlock()
	}
}

// Its thread ends with it, and its successor is seeded by the global generator.
func comeAndGo() {
	runtime.LockOSThread()
	time.Sleep(20 * time.Millisecond)
	go comeAndGo()
}

func checkData() {
	seed := [32]byte{7}
	lookalike.Seed(seed)
	twin := rand.NewChaCha8(seed)
	for ; ; rounds.Add(1) {
		table := map[uint64]uint64{}
		copies := []rand.ChaCha8{*twin, *twin, *twin}
		for range 200 {
			key := rand.Uint64()
			table[key] = ^key
		}
		for key, value := range table {
			if table[key] != value || value != ^key {
				panic("a map has changed")
			}
		}
		time.Sleep(time.Millisecond)
		next := twin.Uint64()
		if lookalike.Uint64() != next || copies[rand.IntN(len(copies))].Uint64() != next {
			panic("a seeded generator has changed")
		}
	}
}

func main() {
	const wipeOnFork = 18
	page, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil || syscall.Madvise(page, wipeOnFork) != nil {
		panic("no page for the marks")
	}
	marks = (*[drawers]atomic.Uint32)(unsafe.Pointer(&page[0]))
	runtime.GOMAXPROCS(drawers + 2)
	for number := range drawers {
		go draw(number)
	}
	go comeAndGo()
	go checkData()
	for lines, first := bufio.NewScanner(os.Stdin), true; first || lines.Scan(); first = false {
		for before := rounds.Load(); rounds.Load() < before+2; {
			time.Sleep(time.Millisecond)
		}
		answer := map[string][]uint64{}
		for number := range drawers {
			for marks[number].Load() == 0 {
				time.Sleep(time.Millisecond)
			}
			lock.Lock()
			answer[strconv.Itoa(number)] = firstDraws[number]
			lock.Unlock()
		}
		json.NewEncoder(os.Stdout).Encode(answer)
	}
}
