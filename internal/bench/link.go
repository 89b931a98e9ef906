package main

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"
)

// link is a TCP relay on loopback that delays and counts what passes. It has no limit on bandwidth.
type link struct {
	listener   net.Listener
	fromServer atomic.Int64
}

func startLink(server string, roundTrip time.Duration) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close() // the tool reports it
				continue
			}
			go relay(near, far, roundTrip/2, new(atomic.Int64))
			go relay(far, near, roundTrip/2, &l.fromServer)
		}
	}()
	return l, nil
}

func relay(from, to net.Conn, delay time.Duration, count *atomic.Int64) {
	type chunk struct {
		due  time.Time
		data []byte
	}
	queue := make(chan chunk, 4096)
	go func() {
		defer to.Close()
		for c := range queue {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the other direction sees a broken connection, and ends this one
		}
	}()
	defer close(queue)
	for buffer := make([]byte, 1<<18); ; {
		n, err := from.Read(buffer)
		count.Add(int64(n))
		queue <- chunk{time.Now().Add(delay), bytes.Clone(buffer[:n])}
		if err != nil {
			return
		}
	}
}
