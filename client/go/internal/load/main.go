// Load for benchmarks/clients.py: load ADDRESS TOOL ARGUMENTS CALLERS SECONDS.
// It prints the calls a second, and the median and 99th percentile latency in ms, as JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	toolcar "example.com/toolcar/client/go"
)

func main() {
	client := must(toolcar.New(os.Args[1]))
	defer client.Close()
	call := toolcar.Call{Name: os.Args[2], Arguments: os.Args[3]}
	callers, length := must(strconv.Atoi(os.Args[4])), must(time.ParseDuration(os.Args[5]+"s"))

	measure(client, call, callers, length/4) // Warms both sides up.
	began := time.Now()
	ms := measure(client, call, callers, length)
	rate := float64(len(ms)) / time.Since(began).Seconds()
	slices.Sort(ms)
	fmt.Printf(`{"rate": %f, "p50": %f, "p99": %f}`+"\n", rate, ms[len(ms)/2], ms[len(ms)*99/100])
}

func measure(client *toolcar.Client, call toolcar.Call, callers int, length time.Duration) []float64 {
	end := time.Now().Add(length)
	ms := make([][]float64, callers)
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for began := time.Now(); began.Before(end); began = time.Now() {
				if outcome := must(client.Call(context.Background(), call)); !outcome.OK() {
					log.Fatal(outcome.Error)
				}
				ms[caller] = append(ms[caller], time.Since(began).Seconds()*1000)
			}
		})
	}
	group.Wait()
	return slices.Concat(ms...)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
