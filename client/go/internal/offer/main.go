// Load for benchmarks/overload.py: offer stream|unary ADDRESS TOOL ARGUMENTS RATE SETTLE SECONDS.
// It starts RATE calls a second, whatever their answers. After SETTLE seconds it counts how they
// end, and prints each ending's calls a second and median latency in ms, as JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	toolcar "example.com/toolcar/client/go"
	pb "example.com/toolcar/client/go/toolcarv1"
)

// Longer than a tool's default timeout, so that the sidecar has the first word.
const patience = 5 * time.Second

// A caller makes one call and names its ending.
type caller func(context.Context) string

func main() {
	debug.SetGCPercent(800) // Or scanning the stacks of waiting calls would hold the load up.
	connect := map[string]func(address, tool, arguments string) caller{"stream": stream, "unary": unary}
	call := connect[os.Args[1]](os.Args[2], os.Args[3], os.Args[4])
	rate := must(strconv.ParseFloat(os.Args[5], 64))
	settle, length := must(time.ParseDuration(os.Args[6]+"s")), must(time.ParseDuration(os.Args[7]+"s"))

	var mu sync.Mutex
	ms := map[string][]float64{}
	start := time.Now()
	for sent := 0.0; time.Since(start) < settle+length; time.Sleep(time.Millisecond) {
		for ; sent < time.Since(start).Seconds()*rate; sent++ {
			go func() {
				ctx, cancel := context.WithTimeout(context.Background(), patience)
				defer cancel()
				began := time.Now()
				if ending := call(ctx); time.Since(start) > settle {
					mu.Lock()
					defer mu.Unlock()
					ms[ending] = append(ms[ending], time.Since(began).Seconds()*1000)
				}
			}()
		}
	}

	mu.Lock()
	seconds, report := (time.Since(start) - settle).Seconds(), map[string]map[string]float64{}
	for ending, all := range ms {
		slices.Sort(all)
		report[ending] = map[string]float64{"rate": float64(len(all)) / seconds, "p50": all[len(all)/2]}
	}
	os.Stdout.Write(must(json.Marshal(report)))
}

func stream(address, tool, arguments string) caller {
	client := must(toolcar.New(address))
	return func(ctx context.Context) string {
		outcome, err := client.Call(ctx, toolcar.Call{Name: tool, Arguments: arguments})
		switch {
		case err != nil:
			return "gave up"
		case outcome.OK():
			return "OK"
		}
		return outcome.Error.GetCode().String()
	}
}

func unary(address, tool, arguments string) caller {
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	tools := pb.NewToolServiceClient(must(grpc.NewClient(address, plain)))
	return func(ctx context.Context) string {
		response, err := tools.CallTool(ctx, &pb.CallToolRequest{Name: tool, ArgumentsJson: arguments})
		switch {
		case err != nil:
			return "gRPC " + status.Code(err).String()
		case response.Error == nil:
			return "OK"
		}
		return response.Error.Code.String()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
