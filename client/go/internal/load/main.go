// Load for benchmarks/clients.py: load ADDRESS TOOL ARGUMENTS CALLERS SECONDS.
// After a second of warm-up, it prints the latency of each call in seconds.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	toolcar "example.com/toolcar/client/go"
)

func main() {
	client := must(toolcar.New(os.Args[1]))
	defer client.Close()
	call := toolcar.Call{Name: os.Args[2], Arguments: os.Args[3]}
	callers, length := must(strconv.Atoi(os.Args[4])), must(time.ParseDuration(os.Args[5]+"s"))

	measure(client, call, callers, time.Second)
	fmt.Println(strings.Trim(fmt.Sprint(measure(client, call, callers, length)), "[]"))
}

func measure(client *toolcar.Client, call toolcar.Call, callers int, length time.Duration) []float64 {
	end := time.Now().Add(length)
	latencies := make([][]float64, callers)
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for began := time.Now(); began.Before(end); began = time.Now() {
				if outcome := must(client.Call(context.Background(), call)); !outcome.OK() {
					log.Fatal(outcome.Error)
				}
				latencies[caller] = append(latencies[caller], time.Since(began).Seconds())
			}
		})
	}
	group.Wait()
	return slices.Concat(latencies...)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
