package store

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// twoMachines gives two stores in use, with one bucket and a cache each.
func twoMachines(t *testing.T) (first, second *Store) {
	address := os.Getenv("THALWEG_TEST_S3")
	if address == "" && os.Getenv("CI") == "" {
		t.Skip("THALWEG_TEST_S3 is not set")
	} else if !strings.HasPrefix(address, "http://127.0.0.1:") {
		t.Fatal("THALWEG_TEST_S3 must name a server on 127.0.0.1")
	}
	for name, value := range map[string]string{"ENDPOINT_URL_S3": address, "REGION": "us-east-1", "ACCESS_KEY_ID": "writer", "SECRET_ACCESS_KEY": "writer-secret", "SESSION_TOKEN": ""} {
		t.Setenv("AWS_"+name, value)
	}
	location := "s3://units/" + rand.Text()
	if b, err := dialBucket(location); err == nil {
		b.client.MakeBucket(t.Context(), b.name, minio.MakeBucketOptions{})
	}
	open := func() *Store {
		t.Setenv("HOME", t.TempDir())
		t.Setenv("XDG_CACHE_HOME", "")
		s, err := Open(location)
		if err != nil {
			t.Fatal(err)
		}
		release, err := s.Use(t.Context(), func() {})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(release)
		return s
	}
	return open(), open()
}

func keyLike(digit string) string { return strings.Repeat(digit, 64) }

// putFile stores a file as the result of a key, which rests on an input, and gives what then stands for that key.
func putFile(t *testing.T, s *Store, key, input, content string) string {
	manifest := &Manifest{Key: key, Description: &plugins.Description{}, Finished: time.Now(), Recipe: Recipe{Settings: dsl.NewSettings("data", dsl.Ref{Key: input})}}
	if err := s.Put(manifest, &plugins.Result{File: []byte(content)}); err != nil {
		t.Fatal(err)
	}
	stands, err := s.Read(manifest.Blobs[FileBlob])
	if err != nil {
		t.Fatal(err)
	}
	return string(stands)
}

func TestFirstResultInTheBucketStands(t *testing.T) {
	first, second := twoMachines(t)
	putFile(t, first, keyLike("a"), "", "first")
	if got := putFile(t, second, keyLike("a"), "", "second"); got != "first" {
		t.Errorf("the second machine goes on with the %s result", got)
	}
}

func TestWhatRestsOnAnOvertakenResultIsNeverSent(t *testing.T) {
	first, second := twoMachines(t)
	second.shared.outage.Store(&outage{errors.New("no answer"), time.Now()})
	putFile(t, second, keyLike("c"), "", "second")
	putFile(t, second, keyLike("b"), keyLike("c"), "made of the second")
	putFile(t, second, keyLike("a"), "", "unrelated")
	putFile(t, first, keyLike("c"), "", "first")
	if err := second.Record(&Run{}); !errors.Is(err, errOvertaken) {
		t.Errorf("recording gave %v", err)
	}
	for digit, wanted := range map[string]bool{"a": true, "b": false, "c": true} {
		if manifest, err := first.shared.latest(keyLike(digit)); err != nil || (manifest != nil) != wanted {
			t.Errorf("%s is %v (%v)", digit, manifest, err)
		}
	}
}

func TestAMachineWaitsForAStageThatAnotherIsComputing(t *testing.T) {
	first, second := twoMachines(t)
	key := keyLike("a")
	unlock, err := first.Lock(t.Context(), key, func() {})
	// These are what the two do every few seconds.
	renewed := first.shared.lease.renew()
	if _, asked := second.shared.lease.rivals(applying); errors.Join(err, renewed, asked) != nil {
		t.Fatal(err, renewed, asked)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	release, err := second.Lock(ctx, key, func() {
		putFile(t, first, key, "", "first")
		unlock()
	})
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if manifest, err := second.Manifest(key); manifest == nil {
		t.Errorf("it would compute the stage too (%v)", err)
	}
}

func TestLocationsThatAreNoBucketAreRefused(t *testing.T) {
	for _, location := range []string{"gs://bucket/x", "s3:///x", "s3://key:hush@bucket/x", "s3://bucket/x?token=hush"} {
		if _, err := dialBucket(location); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gave %v", location, err)
		}
	}
}
