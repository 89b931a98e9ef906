package main

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/crdset/go-crdset/discovery"
	"github.com/crdset/go-crdset/discovery/discoverytest"
)

func noObjects() *dynamicfake.FakeDynamicClient {
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		database.GroupVersion().WithResource("databases"): "DatabaseList",
		backup.GroupVersion().WithResource("backups"):     "BackupList",
	})
}

func TestRefusesToStartWithoutDatabases(t *testing.T) {
	_, err := newGate(t.Context(), discoverytest.New(backup), noObjects(), func(string) {})
	var missing *discovery.NotServedError
	if !errors.As(err, &missing) || missing.Results[0].Kind != database {
		t.Errorf("got %v, want an error that names Database", err)
	}
}

// Under synctest the clock is fake, so the gate keeps its production timing and a minute takes none.
func TestBackupsFollowTheirCRD(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := discoverytest.New(database)
		gate, err := newGate(t.Context(), client, noObjects(), func(string) {})
		if err != nil {
			t.Fatal(err)
		}
		go func() { _ = gate.Run(t.Context()) }()
		expect := func(want discovery.Phase) {
			t.Helper()
			time.Sleep(time.Minute)
			if got := gate.Statuses()[0]; got.Name != "backups" || got.Phase != want {
				t.Fatalf("got %v, want backups to be %v", got, want)
			}
		}

		expect(discovery.Waiting)
		client.Add(backup)
		expect(discovery.Running)
		client.Fail(backup.Group, http.StatusServiceUnavailable)
		expect(discovery.Running) // an outage stops nothing
		client.Recover(backup.Group)
		client.Remove(backup)
		expect(discovery.Waiting)
	})
}
