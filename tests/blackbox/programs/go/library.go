// With draws.go, this makes a program that uses cgo, or a shared library.
package main

import "C"

//export Serve
func Serve() { serve() }
