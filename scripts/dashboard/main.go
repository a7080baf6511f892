// Command dashboard prints manifests/monitoring/dashboard.json. It is a module of its own, so that
// Grafana's SDK stays out of the product's dependencies.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
)

const (
	healthy     = `kubeadm_finalize_healthy{node=~"$node"}`
	nextStartOK = `kubeadm_finalize_next_start_ok{node=~"$node"}`
	lastCheck   = `kubeadm_finalize_last_check_timestamp_seconds{node=~"$node"}`
	findings    = `kubeadm_finalize_finding{node=~"$node"}`

	// daysLeft has a series for each node and certificate. The kubelet's client certificate has a metric of its own.
	daysLeft = `(min by (node, certificate) (
  kubeadm_finalize_other_certificate_expiration_timestamp_seconds{node=~"$node"}
  or label_replace(kubeadm_finalize_certificate_expiration_timestamp_seconds{node=~"$node"}, "certificate", "kubelet-client ($1)", "credential", "(.+)")
) - time()) / 86400`
	daysSafe    = `(min(kubeadm_finalize_cluster_safe_until_timestamp_seconds) - time()) / 86400`
	isProtected = `kubeadm_finalize_cluster_node_protected{node=~"$node"}`
	daysOff     = `(min by (node) (kubeadm_finalize_cluster_node_deadline_timestamp_seconds{node=~"$node"}) - time()) / 86400`
)

var source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

func main() {
	builder := dashboard.NewDashboardBuilder("Kubernetes certificates") //nolint:staticcheck // Grafana before 12 imports only this format
	board, err := builder.Uid("kubeadm-finalize").Tags([]string{"kubernetes", "kubeadm-finalize"}).Refresh("5m").
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(nodeVariable()).
		WithPanel(figure("Days for which the cluster is safe", "Until the first expiry that nothing will renew, from \"kubeadm-finalize cluster status -o prometheus\".", daysSafe).
			Thresholds(thresholds(dashboard.Threshold{Color: "red"}, dashboard.Threshold{Value: new(7.0), Color: "orange"}, dashboard.Threshold{Value: new(30.0), Color: "green"})).
			NoValue("Not known").Span(12)).
		WithPanel(nodeCount("Nodes that are not protected", "Run \"kubeadm-finalize install\" on them.", isProtected, isProtected+" == 0").Span(12)).
		WithPanel(figure("Days to the first expiry", "Of any certificate on the chosen nodes.", "min("+daysLeft+")").Thresholds(byDays())).
		WithPanel(nodeCount("Nodes that need action", "Run \"kubeadm-finalize status\" on them.", healthy, healthy+" == 0")).
		WithPanel(nodeCount("Kubelets that would not restart", "Do not reboot or upgrade these nodes.", nextStartOK, nextStartOK+" == 0")).
		WithPanel(nodeCount("Nodes not checked for two days", "Their figures are old.", lastCheck, "time() - "+lastCheck+" > 2 * 86400")).
		WithPanel(deadlines("Time left by node and certificate", "A negative number is the time since it expired.", daysLeft).Span(24).Height(14)).
		WithPanel(list("Findings", "The manual's page on findings explains each code.", "max by (node, severity, code) ("+findings+")").
			OverrideByName("Value", []dashboard.DynamicConfigValue{{Id: "custom.hidden", Value: true}})).
		WithPanel(deadlines("How long each node may be off", "From \"kubeadm-finalize cluster status -o prometheus\", which also knows the nodes that are off.", daysOff)).
		Build()
	if err != nil {
		log.Fatal(err)
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	if err := out.Encode(board); err != nil {
		log.Fatal(err)
	}
}

// nodeVariable has a wildcard for "All", since a list of 5,000 names would be too long a query.
func nodeVariable() *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder("node").Label("Node").Datasource(source).
		Query(dashboard.StringOrMap{String: new("label_values(kubeadm_finalize_last_check_timestamp_seconds, node)")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).IncludeAll(true).AllValue(".+")
}

func query(expression string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Expr(expression).Instant()
}

func figure(title, description, expression string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(source).WithTarget(query(expression)).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).Decimals(0).Span(6).Height(4)
}

// nodeCount shows 0 only if some node exports the metric. With none it shows no data, which is not good news.
func nodeCount(title, description, metric, condition string) *stat.PanelBuilder {
	return figure(title, description, "count(count by (node) ("+condition+")) or 0 * count("+metric+")").
		Thresholds(thresholds(dashboard.Threshold{Color: "green"}, dashboard.Threshold{Value: new(1.0), Color: "red"})).
		Mappings([]dashboard.ValueMapping{{SpecialValueMap: &dashboard.SpecialValueMap{
			Type: dashboard.MappingTypeSpecialValue,
			Options: dashboard.DashboardSpecialValueMapOptions{
				Match:  dashboard.SpecialValueMatchNull,
				Result: dashboard.ValueMappingResult{Text: new("No data"), Color: new("text")},
			},
		}}})
}

func list(title, description, expression string) *table.PanelBuilder {
	return table.NewPanelBuilder().Title(title).Description(description).Datasource(source).
		WithTarget(query(expression).Format(prometheus.PromQueryFormatTable)).Filterable(true).Span(12).Height(10).
		OverrideByName("Time", []dashboard.DynamicConfigValue{{Id: "custom.hidden", Value: true}})
}

func deadlines(title, description, expression string) *table.PanelBuilder {
	const column = "Days left"
	return list(title, description, expression).Thresholds(byDays()).Decimals(1).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(column)}).
		OverrideByName("Value", []dashboard.DynamicConfigValue{
			{Id: "displayName", Value: column},
			{Id: "custom.cellOptions", Value: common.NewTableColorTextCellOptions()},
		})
}

// byDays changes colour when the alerts for a control plane's certificates do.
func byDays() *dashboard.ThresholdsConfigBuilder {
	return thresholds(dashboard.Threshold{Color: "red"}, dashboard.Threshold{Value: new(7.0), Color: "orange"}, dashboard.Threshold{Value: new(21.0), Color: "green"})
}

func thresholds(steps ...dashboard.Threshold) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)
}
