// An ordinary gRPC server that knows nothing of toolcar, which reads its contract by reflection.
package main

//go:generate protoc --go_out=. --go-grpc_out=. --go_opt=paths=source_relative --go-grpc_opt=paths=source_relative shippingpb/shipping.proto

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"example.com/shipping/shippingpb"
)

var rates = map[string]struct {
	centsPerKilo int64
	days         uint32
}{"DE": {490, 2}, "FR": {690, 3}, "US": {1890, 7}}

type shipping struct {
	shippingpb.UnimplementedShippingServer
}

func (shipping) QuoteShipping(_ context.Context, request *shippingpb.QuoteShippingRequest) (*shippingpb.Quote, error) {
	if request.WeightGrams == 0 {
		return nil, status.Error(codes.InvalidArgument, "a parcel has a weight")
	}
	rate, found := rates[request.CountryCode]
	if !found {
		// The model gets RESOURCE_NOT_FOUND, and never this text.
		return nil, status.Errorf(codes.NotFound, "no carrier for %q", request.CountryCode)
	}
	kilos := (int64(request.WeightGrams) + 999) / 1000
	return &shippingpb.Quote{PriceCents: kilos * rate.centsPerKilo, Days: rate.days}, nil
}

func main() {
	address := flag.String("listen", "127.0.0.1:50061", "where to listen")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	shippingpb.RegisterShippingServer(server, shipping{})
	reflection.Register(server)
	fmt.Println(listener.Addr())
	log.Fatal(server.Serve(listener))
}
