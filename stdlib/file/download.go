package file

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/formats"
)

const (
	// maxDownload is the most bytes fetched from a URL.
	maxDownload = 64 << 30
	// maxSilence is how long a server may send nothing.
	maxSilence = time.Minute
)

func isURL(path string) bool {
	return strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://")
}

func digestOf(settings *dsl.Settings) (string, error) {
	if !settings.Has("sha256") {
		return "", dsl.Errorf("path", "a URL needs `sha256`, the digest of the file, so that its contents cannot change unnoticed")
	}
	digest, err := hex.DecodeString(settings.Text("sha256"))
	if err != nil || len(digest) != sha256.Size {
		return "", dsl.Errorf("sha256", "sha256 must be 64 hexadecimal digits")
	}
	return hex.EncodeToString(digest), nil
}

// locate finds the files of a stage, downloading one if need be. With verify, it checks one against its digest.
func locate(ctx context.Context, settings *dsl.Settings, verify bool) (*found, error) {
	address := settings.Path("path")
	if !isURL(address) && !settings.Has("sha256") {
		return find(address)
	}
	digest, err := digestOf(settings)
	if err != nil {
		return nil, err
	}
	if !isURL(address) {
		f, err := find(address)
		if err == nil && f.names != nil {
			err = dsl.Errorf("sha256", "sha256 is the digest of one file, but the path is a pattern")
		}
		if err == nil && verify {
			err = verifyFile(address, digest)
		}
		return f, err
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, dsl.Errorf("path", "the URL is not valid: %v", errors.Unwrap(err))
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, dsl.Errorf("path", "there is nowhere to keep the download: %v", err)
	}
	// The URL's own file name is kept for messages.
	name, err := filepath.Localize(path.Base(parsed.Path))
	if err != nil || name == "." {
		name = "download"
	}
	kept := filepath.Join(cache, "thalweg", "downloads", digest, name)
	if !exists(kept) || verify && verifyFile(kept, digest) != nil {
		if err := download(ctx, parsed, kept, digest); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			// Credentials and signed queries stay out of messages.
			return nil, dsl.Errorf("path", "downloading %s%s: %v", parsed.Host, parsed.Path, err)
		}
	}
	return &found{matches: []match{{path: kept, arrayName: formats.DefaultName}}}, nil
}

func verifyFile(path, digest string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return copyVerified(io.Discard, file, digest)
}

func copyVerified(to io.Writer, from io.Reader, digest string) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), from); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != digest {
		return dsl.Errorf("sha256", "the file's sha256 is %s, not %s", got, digest)
	}
	return nil
}

// download fetches a URL to a path, where the file appears only once it is whole and verified.
func download(ctx context.Context, from *url.URL, to, digest string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server sent nothing for %v", maxSilence)) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "identity") // the digest is of the bytes as served
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	if response.ContentLength > maxDownload {
		return errTooLarge()
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(to), ".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	err = copyVerified(partial, &watchedBody{Reader: response.Body, watchdog: watchdog}, digest)
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), to)
}

func errTooLarge() error { return fmt.Errorf("the file is over the limit of %d GiB", maxDownload>>30) }

// watchedBody holds off the watchdog while bytes arrive, up to the limit.
type watchedBody struct {
	io.Reader
	watchdog *time.Timer
	total    int64
}

func (b *watchedBody) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	b.watchdog.Reset(maxSilence)
	if b.total += int64(n); b.total > maxDownload {
		return n, errTooLarge()
	}
	return n, err
}
