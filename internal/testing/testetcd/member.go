// Package testetcd stands in for one member of etcd, as far as the product talks to it.
package testetcd

import (
	"context"
	"net/http"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// Member answers with the values of its fields. The zero value is healthy.
type Member struct {
	etcdserverpb.UnimplementedKVServer
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedMaintenanceServer

	ID, Leader uint64
	Members    []*etcdserverpb.Member
	Alarms     []*etcdserverpb.AlarmMember
	// Err is the answer to a read, to a request for the members, and to a move of the leadership.
	Err error
}

// Serve adds the member to the mux of a server that speaks HTTP/2.
func (m *Member) Serve(mux *http.ServeMux) {
	server := grpc.NewServer()
	etcdserverpb.RegisterKVServer(server, m)
	etcdserverpb.RegisterClusterServer(server, m)
	etcdserverpb.RegisterMaintenanceServer(server, m)
	for service := range server.GetServiceInfo() {
		mux.Handle("POST /"+service+"/", server)
	}
}

// Range implements etcdserverpb.KVServer.
func (m *Member) Range(context.Context, *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	return &etcdserverpb.RangeResponse{}, m.Err
}

// MemberList implements etcdserverpb.ClusterServer.
func (m *Member) MemberList(context.Context, *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	return &etcdserverpb.MemberListResponse{Members: m.Members}, m.Err
}

// Alarm implements etcdserverpb.MaintenanceServer.
func (m *Member) Alarm(context.Context, *etcdserverpb.AlarmRequest) (*etcdserverpb.AlarmResponse, error) {
	return &etcdserverpb.AlarmResponse{Alarms: m.Alarms}, nil
}

// Status implements etcdserverpb.MaintenanceServer.
func (m *Member) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	return &etcdserverpb.StatusResponse{Header: &etcdserverpb.ResponseHeader{MemberId: m.ID}, Leader: m.Leader}, nil
}

// MoveLeader implements etcdserverpb.MaintenanceServer.
func (m *Member) MoveLeader(_ context.Context, request *etcdserverpb.MoveLeaderRequest) (*etcdserverpb.MoveLeaderResponse, error) {
	if m.Err == nil {
		m.Leader = request.TargetID
	}
	return &etcdserverpb.MoveLeaderResponse{}, m.Err
}
