package fence

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestALiftIsCutShortOnlySomeTimeAfterItsRunIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run, cancelRun := context.WithCancel(t.Context())
		lifting, cancel := outliving(run)
		defer cancel()
		start := time.Now()
		time.AfterFunc(time.Hour, cancelRun)
		<-lifting.Done()
		if got, want := time.Since(start), time.Hour+liftTimeout; got != want {
			t.Errorf("the lift had %s, want %s", got, want)
		}
	})
}
