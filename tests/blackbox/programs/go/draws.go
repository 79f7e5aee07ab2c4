// Answers each line with a draw from every kind of generator, on threads of every kind.
package main

import (
	"bufio"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand"
	randv2 "math/rand/v2"
	"os"
	"runtime"
	"strings"
)

// A variable, as the runtime's first thread and its global generator are.
var seededVariable randv2.ChaCha8

// Each thread has a generator, so a draw repeats only on the same thread.
func onThreadOfItsOwn(whileIdle func()) func() uint64 {
	asked, answers := make(chan bool, 1), make(chan uint64)
	go func() {
		runtime.LockOSThread()
		for {
			for whileIdle != nil && len(asked) == 0 {
				whileIdle()
			}
			<-asked
			answers <- randv2.Uint64()
		}
	}()
	return func() uint64 {
		asked <- true
		return <-answers
	}
}

func serve() {
	runtime.LockOSThread()
	seed := [32]byte{7}
	seededVariable.Seed(seed)
	chacha, source := randv2.NewChaCha8(seed), rand.New(rand.NewSource(7))
	topLevel := "unseeded"
	if os.Getenv("SEED") != "" {
		rand.Seed(7)
		topLevel = "seeded"
	}
	parked, spinning := onThreadOfItsOwn(nil), onThreadOfItsOwn(nil)
	if os.Getenv("SPIN") != "" {
		spinning = onThreadOfItsOwn(func() {})
	}
	for lines, first := bufio.NewScanner(os.Stdin), true; first || lines.Scan(); first = false {
		var secret [8]byte
		cryptorand.Read(secret[:])
		fmt.Printf(`{"%s_v1": %d, "unseeded_v2": %d, "unseeded_parked": %d, "unseeded_spinning": %d, `,
			topLevel, rand.Uint64(), randv2.Uint64(), parked(), spinning())
		fmt.Printf(`"seeded_chacha": %d, "seeded_variable": %d, "seeded_source": %d, "crypto": "%x", `,
			chacha.Uint64(), seededVariable.Uint64(), source.Uint64(), secret)
		// The first few take idle threads. The last ones are seeded by the global generator.
		var newThreads []string
		for count := 0; !first && count < 12; count++ {
			newThreads = append(newThreads, fmt.Sprint(onThreadOfItsOwn(nil)()))
		}
		fmt.Printf("\"new_threads\": %q}\n", strings.Join(newThreads[len(newThreads)/2:], " "))
	}
}

func main() { serve() }
