package install

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	// maxBytes limits an archive, packed or unpacked.
	maxBytes        = 8 << 30
	maxFiles        = 200_000
	downloadTimeout = time.Hour
)

var errTooLarge = fmt.Errorf("it is over the limit of %d GiB or %d files", maxBytes>>30, maxFiles)

// run gives a command's output, or an error that shows the end of what it said.
func run(ctx context.Context, dir string, env []string, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	var complaints strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaints
	output, err := cmd.Output()
	if err != nil {
		said := strings.TrimSpace(complaints.String())
		return "", fmt.Errorf("%s failed: %w\n%s", filepath.Base(command[0]), err, said[max(len(said)-3000, 0):])
	}
	return strings.TrimSpace(string(output)), nil
}

// fetchGit exports one revision as it was committed, whatever the user's line-ending settings.
func fetchGit(ctx context.Context, source *Source, revision, scratch string) (tree, commit string, err error) {
	repository, archive := filepath.Join(scratch, "git"), filepath.Join(scratch, "tree.zip")
	if _, err := run(ctx, source.base, nil, "git", "clone", "--quiet", "--bare", "--", source.URL, repository); err != nil {
		return "", "", errors.New(strings.ReplaceAll(err.Error(), source.URL, source.public()))
	}
	git := func(args ...string) (string, error) {
		return run(ctx, "", nil, append([]string{"git", "--git-dir", repository, "-c", "core.autocrlf=false", "-c", "core.eol=lf"}, args...)...)
	}
	if commit, err = git("rev-parse", "--verify", "--end-of-options", revision+"^{commit}"); err != nil {
		return "", "", fmt.Errorf("the repository has no revision %q", revision)
	}
	if _, err := git("archive", "--format=zip", "-0", "--output", archive, commit); err != nil {
		return "", "", err
	}
	tree = filepath.Join(scratch, "tree")
	return tree, commit, unpack(archive, tree)
}

// fetchArchive downloads and unpacks an archive. If all that it holds is one folder, that is the tree.
func fetchArchive(ctx context.Context, address, scratch string) (string, error) {
	archive, tree := filepath.Join(scratch, "archive"), filepath.Join(scratch, "tree")
	if err := download(ctx, address, archive); err != nil {
		return "", err
	}
	if err := unpack(archive, tree); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(tree)
	if len(entries) == 1 && entries[0].IsDir() {
		tree = filepath.Join(tree, entries[0].Name())
	}
	return tree, err
}

func download(ctx context.Context, address, to string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which may hold a secret
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(response.Body, maxBytes+1))
	if size > maxBytes {
		err = errTooLarge
	}
	return errors.Join(err, file.Close())
}

// unpacker writes an archive's entries, none of them outside its root.
type unpacker struct {
	root         *os.Root
	bytes, files int64
	links        []string
}

func unpack(archive, into string) error {
	if err := os.Mkdir(into, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(into)
	if err != nil {
		return err
	}
	defer root.Close()
	u := &unpacker{root: root}
	if zipped, notZip := zip.OpenReader(archive); notZip == nil {
		defer zipped.Close()
		err = u.zip(zipped)
	} else {
		err = u.tar(archive)
	}
	// The checksum could not vouch for what a link to the outside leads to.
	for _, link := range u.links {
		if _, outside := root.Stat(link); outside != nil && err == nil {
			err = fmt.Errorf("its link %q does not lead to a file within it", link)
		}
	}
	return err
}

func (u *unpacker) zip(archive *zip.ReadCloser) error {
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(u.add(entry.Name, entry.FileInfo(), content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) tar(archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return errors.New("it is not a .zip or .tar.gz archive. If it is a git repository, give a revision")
	}
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
		case entry.Typeflag == tar.TypeSymlink:
			err = u.add(entry.Name, entry.FileInfo(), strings.NewReader(entry.Linkname))
		case entry.Typeflag == tar.TypeLink:
			err = errors.Join(u.root.MkdirAll(filepath.Dir(entry.Name), 0o755), u.root.Link(entry.Linkname, entry.Name))
		case entry.Typeflag == tar.TypeReg:
			err = u.add(entry.Name, entry.FileInfo(), entries)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) add(name string, info fs.FileInfo, content io.Reader) error {
	u.bytes, u.files = u.bytes+min(info.Size(), maxBytes+1), u.files+1
	switch {
	case info.Size() < 0 || u.bytes > maxBytes || u.files > maxFiles:
		return errTooLarge
	case !filepath.IsLocal(name):
		return fmt.Errorf("its entry %q lies outside it", name)
	case info.IsDir() || strings.HasPrefix(name, "__MACOSX/"):
		return nil
	}
	if err := u.root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		u.links = append(u.links, name)
		return errors.Join(err, u.root.Symlink(string(target), name))
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|info.Mode()&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
