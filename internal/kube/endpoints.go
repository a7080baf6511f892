package kube

import (
	"context"
	"net"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// APIServerURLs returns the API servers that are running, from the Endpoints of the "kubernetes" Service.
// A node may not read the EndpointSlice of that Service.
func APIServerURLs(ctx context.Context, cluster kubernetes.Interface) (servers []string, err error) {
	endpoints, err := cluster.CoreV1().Endpoints(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	for _, subset := range endpoints.Subsets {
		for _, address := range subset.Addresses {
			for _, port := range subset.Ports {
				servers = append(servers, "https://"+net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	slices.Sort(servers)
	return servers, nil
}
