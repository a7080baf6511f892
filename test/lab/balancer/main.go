// Command balancer is a load balancer that ends TLS, so that no client certificate gets past it.
//
//	balancer LISTEN BACKEND CERT KEY CA
package main

import (
	"crypto/tls"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"

	certutil "k8s.io/client-go/util/cert"
)

func main() {
	listen, backend, cert, key, ca := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	roots, err := certutil.NewPool(ca)
	if err != nil {
		log.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: backend})
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	log.Fatal(http.ListenAndServeTLS(listen, cert, key, proxy))
}
