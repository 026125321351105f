package main

import "time"

var sink int

//go:noinline
func inner() {
	for i := 0; i < 200000; i++ {
		sink += i
	}
}

//go:noinline
func outer(done chan bool) {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		inner()
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go outer(done)
	<-done
}
