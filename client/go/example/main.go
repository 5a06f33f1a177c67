// Calls a tool of examples/quickstart, which `make run` serves.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	toolcar "example.com/toolcar/client/go"
)

func main() {
	client, err := toolcar.New(cmp.Or(os.Getenv("TOOLCAR_ADDRESS"), "127.0.0.1:50051"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	// The model's text goes in untouched. A map or a struct would do too.
	for _, arguments := range []string{`{"resource_key": "orders-db"}`, `{"resource_key": ""}`} {
		call := toolcar.Call{Name: "query_resource_summary", Arguments: arguments}
		outcome, err := client.Call(context.Background(), call)
		if err != nil {
			log.Fatal(err)
		}
		if !outcome.OK() {
			fmt.Println(outcome.Error.Code) // outcome.Content tells the model what to fix.
			continue
		}
		var summary struct {
			WindowDays int `json:"window_days"`
		}
		if err := outcome.Decode(&summary); err != nil {
			log.Fatal(err)
		}
		fmt.Println(summary.WindowDays, "days")
	}
}
