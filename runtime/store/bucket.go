package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// maxSilence is how long a connection may carry nothing.
	maxSilence = 30 * time.Second
	// restAfterFailure spares each stage of a sweep from waiting out the same outage.
	restAfterFailure = 30 * time.Second
	// downloadTries covers a transfer that breaks off or arrives altered. The client repeats failed requests itself.
	downloadTries = 3
)

var errRefused = errors.New("access was refused")

// bucket is a prefix of a bucket on an S3-compatible service. Its objects are named like the files of a folder's store.
type bucket struct {
	client            *minio.Core
	url, name, prefix string
	outage            atomic.Pointer[outage]
}

type outage struct {
	err   error
	since time.Time
}

// dialBucket reads s3://BUCKET/PREFIX and the standard variables of AWS. It sends no request.
func dialBucket(location string) (*bucket, error) {
	address, err := url.Parse(location)
	if err != nil || address.Scheme != "s3" || address.Host == "" || address.User != nil || strings.ContainsAny(location, "?#") {
		// The location is not repeated, since it may hold a password.
		return nil, errors.New("a store is a folder or s3://BUCKET/PREFIX. Give the service in AWS_ENDPOINT_URL, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be https://HOST or http://HOST, with a port if need be and no path")
	}
	attempts, err := strconv.Atoi(cmp.Or(os.Getenv("AWS_MAX_ATTEMPTS"), "10"))
	if err != nil || attempts < 1 {
		return nil, errors.New("AWS_MAX_ATTEMPTS must be a whole number, at least 1")
	}
	transport, err := minio.DefaultTransport(endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	transport.DialContext = dialWatched
	// The library's IAM provider is left out, so that no instance-metadata address is ever asked.
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	client, err := minio.NewCore(endpoint.Host, &minio.Options{Creds: keys, Secure: endpoint.Scheme == "https", Transport: transport,
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), MaxRetries: attempts})
	prefix := strings.Trim(path.Clean("/"+address.Path), "/")
	return &bucket{client: client, url: "s3://" + path.Join(address.Host, prefix), name: address.Host, prefix: prefix}, err
}

// watchedConn fails once it has been silent for too long, however long its transfer takes.
type watchedConn struct{ net.Conn }

func dialWatched(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: maxSilence / 3}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

func (c watchedConn) Read(into []byte) (int, error) {
	c.SetDeadline(time.Now().Add(maxSilence))
	return c.Conn.Read(into)
}

func (c watchedConn) Write(from []byte) (int, error) {
	c.SetDeadline(time.Now().Add(maxSilence))
	return c.Conn.Write(from)
}

// do makes a request about an object, and words its failure. An object that is absent gives fs.ErrNotExist, and one that is in the way fs.ErrExist.
func (b *bucket) do(name string, request func(ctx context.Context, key string) error) error {
	if last := b.outage.Load(); last != nil && time.Since(last.since) < restAfterFailure {
		return last.err
	}
	err := request(context.Background(), path.Join(b.prefix, name))
	answer := minio.ToErrorResponse(err)
	switch _, unanswered := errors.AsType[*url.Error](err); {
	case err == nil:
		return nil
	case answer.Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case answer.StatusCode == http.StatusPreconditionFailed || answer.Code == "ConditionalRequestConflict":
		err = fs.ErrExist
	case answer.StatusCode == http.StatusNotImplemented:
		err = errors.ErrUnsupported
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: %w (%s). Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE", b.url, errRefused, answer.Code)
	case unanswered || answer.StatusCode >= http.StatusInternalServerError:
		err = fmt.Errorf("%s is not available: %v", b.url, err)
		b.outage.Store(&outage{err, time.Now()})
		return err
	}
	return fmt.Errorf("%s/%s: %w", b.url, name, err)
}

func (b *bucket) file(name string, info minio.ObjectInfo) File {
	return File{Path: b.url + "/" + name, Size: info.Size, modified: info.LastModified, object: name, version: info.ETag}
}

// files lists the store's own objects in one of its folders, in the order of their names.
func (b *bucket) files(folder string) (files []File, err error) {
	ours := namesIn(folder)
	err = b.do(folder, func(ctx context.Context, key string) error {
		for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: key + "/"}) {
			if info.Err != nil {
				return info.Err
			}
			if name := strings.TrimPrefix(info.Key, key+"/"); ours.MatchString(name) {
				files = append(files, b.file(folder+"/"+name, info))
			}
		}
		return nil
	})
	return files, err
}

func (b *bucket) stat(name string) (file File, err error) {
	err = b.do(name, func(ctx context.Context, key string) error {
		info, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
		file = b.file(name, info)
		return err
	})
	return file, err
}

// get hands an object's content to use, and does so again if use fails.
func (b *bucket) get(name string, use func(io.Reader) error) error {
	return b.do(name, func(ctx context.Context, key string) error {
		for try := 1; ; try++ {
			body, _, _, err := b.client.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
			if err != nil {
				return err
			}
			err = use(body)
			if body.Close(); err == nil || try == downloadTries {
				return err
			}
		}
	})
}

// put writes a whole object or nothing. The service checks what arrives against its MD5.
func (b *bucket) put(name string, content io.ReaderAt, size int64, onlyIfAbsent bool) (file File, err error) {
	options := minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true}
	if options.DisableMultipart = onlyIfAbsent; onlyIfAbsent {
		options.SetMatchETagExcept("*")
	}
	err = b.do(name, func(ctx context.Context, key string) error {
		info, err := b.client.Client.PutObject(ctx, b.name, key, io.NewSectionReader(content, 0, size), size, options)
		file = b.file(name, minio.ObjectInfo{Size: size, LastModified: time.Now(), ETag: info.ETag})
		return err
	})
	if !onlyIfAbsent || !errors.Is(err, errors.ErrUnsupported) {
		return file, err
	}
	// A service without conditional writes can only be asked first.
	if _, err := b.stat(name); !errors.Is(err, fs.ErrNotExist) {
		return File{}, cmp.Or(err, fs.ErrExist)
	}
	return b.put(name, content, size, false)
}

func (b *bucket) remove(name string) error {
	return b.do(name, func(ctx context.Context, key string) error {
		return b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{})
	})
}
