// An HTTP/3 peer on quic-go that knows only X25519MLKEM768.
//
//	quic-go-peer fetch URL ROOT    prints the body
//	quic-go-peer serve CHAIN KEY   prints its port on loopback, and answers any request with 5,000 bytes
package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/quic-go/quic-go/http3"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	config := &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519MLKEM768}, ServerName: "localhost"}
	if os.Args[1] == "fetch" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(os.Args[3])))
		transport := &http3.Transport{TLSClientConfig: config}
		defer transport.Close()
		must(io.Copy(os.Stdout, must((&http.Client{Transport: transport}).Get(os.Args[2])).Body))
		return
	}
	config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(os.Args[2], os.Args[3]))}
	socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
	fmt.Println(socket.LocalAddr().(*net.UDPAddr).Port)
	answer := func(response http.ResponseWriter, _ *http.Request) { must(response.Write(make([]byte, 5000))) }
	log.Fatal((&http3.Server{TLSConfig: config, Handler: http.HandlerFunc(answer)}).Serve(socket))
}
