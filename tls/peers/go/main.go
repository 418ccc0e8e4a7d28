// Go's crypto/tls as a peer. FOLDER holds root.pem, chain.pem and key.pem.
//
//	go-peer server FOLDER GROUP        prints its loopback port, then answers one request
//	go-peer client FOLDER GROUP PORT   fetches /bytes/1000 and prints the response
package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

const bodyBytes = 1000

var groups = map[string]tls.CurveID{
	"X25519":             tls.X25519,
	"X25519MLKEM768":     tls.X25519MLKEM768,
	"SecP256r1MLKEM768":  tls.SecP256r1MLKEM768,
	"SecP384r1MLKEM1024": tls.SecP384r1MLKEM1024,
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func serve(config *tls.Config, folder string) {
	pair := must(tls.LoadX509KeyPair(filepath.Join(folder, "chain.pem"), filepath.Join(folder, "key.pem")))
	config.Certificates = []tls.Certificate{pair}
	listener := must(tls.Listen("tcp", "127.0.0.1:0", config))
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	connection := must(listener.Accept())
	defer connection.Close()
	must(http.ReadRequest(bufio.NewReader(connection)))
	must(fmt.Fprintf(connection, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", bodyBytes, strings.Repeat("x", bodyBytes)))
}

func fetch(config *tls.Config, folder, port string) {
	config.ServerName = "localhost"
	config.RootCAs = x509.NewCertPool()
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(folder, "root.pem"))))
	connection := must(tls.Dial("tcp", "127.0.0.1:"+port, config))
	defer connection.Close()
	must(fmt.Fprintf(connection, "GET /bytes/%d HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", bodyBytes))
	must(io.Copy(os.Stdout, connection))
}

func main() {
	role, folder, group := os.Args[1], os.Args[2], os.Args[3]
	config := &tls.Config{MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{groups[group]}}
	if role == "server" {
		serve(config, folder)
	} else {
		fetch(config, folder, os.Args[4])
	}
}
