//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A load is what the clients saw of one server.
type load struct {
	cost
	mu        sync.Mutex
	latencies []float64 // seconds, of the requests that were answered rightly
	lost      int
	megabytes []float64 // resident, at even steps
}

// runLoad starts a server, and a client for each body. A request counts as lost
// unless its answer is the one that the idle server gave to the same body.
func runLoad(ctx context.Context, model string, bodies [][]byte) (*load, error) {
	server := exec.CommandContext(ctx, *binary, "serve", model, "--listen", "127.0.0.1:0")
	stderr, err := server.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	defer func() { _ = server.Process.Kill() }()
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	url, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	if !ok {
		return nil, errors.New(line)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: len(bodies)}}
	answers := make([][]byte, len(bodies))
	for i, body := range bodies {
		if answers[i], err = post(client, url, body); err != nil {
			return nil, err
		}
	}

	l, start := &load{}, time.Now()
	going, cancel := context.WithTimeout(ctx, *duration)
	defer cancel()
	var running sync.WaitGroup
	for i, body := range bodies {
		running.Go(func() {
			for going.Err() == nil {
				sent := time.Now()
				answer, err := post(client, url, body)
				l.record(time.Since(sent), err == nil && bytes.Equal(answer, answers[i]))
			}
		})
	}
	err = l.watchMemory(going, server.Process.Pid)
	running.Wait()
	wall := time.Since(start)
	client.CloseIdleConnections()
	if err := errors.Join(err, ctx.Err(), server.Process.Signal(syscall.SIGTERM), server.Wait()); err != nil {
		return nil, err
	}
	l.cost = costOf(server, wall)
	return l, nil
}

func post(client *http.Client, url string, body []byte) ([]byte, error) {
	response, err := client.Post(url+"/v1/score", "application/octet-stream", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}

func (l *load) record(latency time.Duration, right bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if right {
		l.latencies = append(l.latencies, latency.Seconds())
	} else {
		l.lost++
	}
}

func (l *load) watchMemory(going context.Context, pid int) error {
	for going.Err() == nil {
		var size, resident int
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		if err != nil {
			return err
		}
		if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
			return err
		}
		l.megabytes = append(l.megabytes, float64(resident*os.Getpagesize())/1e6)
		time.Sleep(time.Second / 10)
	}
	return nil
}

func (l *load) memoryByThird() (medians [3]float64) {
	n := len(l.megabytes)
	for i := range medians {
		medians[i] = quantile(l.megabytes[i*n/3:(i+1)*n/3], 0.5)
	}
	return medians
}

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}
