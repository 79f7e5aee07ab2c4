// The audit's probes for Go. See ../main.cpp for the protocol.
//
// For `unclone bench`, an argument is the MiB of heap that it fills first, and keeps alive.
package main

import (
	"bufio"
	"math/rand"
	randv2 "math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
)

// Pointers, small numbers and noise, as a service's heap has.
type record struct {
	previous *record
	numbers  [63]uint64
}

func fillHeap(mebibytes int) (last *record) {
	debug.SetGCPercent(-1)
	noise := uint64(1)
	for count := 0; count < mebibytes<<20/512; count++ {
		last = &record{previous: last}
		for at := range last.numbers {
			noise = noise*6364136223846793005 + 1442695040888963407
			last.numbers[at] = noise >> (at % 4 * 20)
		}
	}
	return last
}

func field(name string, value uint64) string {
	return name + "=" + strconv.FormatUint(value, 16) + "\t"
}

func report() {
	os.Stdout.WriteString(field("go_rand", rand.Uint64()) + field("go_rand_v2", randv2.Uint64()) + "\n")
}

func main() {
	// Each thread has a generator. Clones that ran this on different ones would differ by luck.
	runtime.LockOSThread()
	var heap *record
	if len(os.Args) > 1 {
		mebibytes, _ := strconv.Atoi(os.Args[1])
		heap = fillHeap(mebibytes)
	}
	report()
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		report()
	}
	runtime.KeepAlive(heap)
}
