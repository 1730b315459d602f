package memfs

import (
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

const blockBytes = 512

// node is a file or a directory, both as processes see it and as the disk has it.
type node struct {
	history
	modified time.Time

	entries, durableEntries map[string]*node // nil for a file

	data, durableData []byte
	dirty             map[int]bool // blocks that the next sync saves
}

func newDir() *node {
	return &node{
		history: newHistory(), modified: time.Now(), entries: map[string]*node{}, durableEntries: map[string]*node{},
	}
}

func newFile() *node {
	return &node{history: newHistory(), modified: time.Now(), dirty: map[int]bool{}}
}

func (n *node) isDir() bool { return n.entries != nil }

func (n *node) write(p []byte, offset int) {
	if len(p) == 0 {
		return
	}
	n.data = extend(n.data, offset+len(p))
	copy(n.data[offset:], p)
	for block := offset / blockBytes; block*blockBytes < offset+len(p); block++ {
		n.dirty[block] = true
	}
	n.modified, n.revision, n.renamed = time.Now(), n.revision+1, false
}

func (n *node) sync() {
	n.durableData = extend(n.durableData, len(n.data))
	for block := range n.dirty {
		copy(n.durableData[block*blockBytes:], n.block(block))
	}
	clear(n.dirty)
}

func (n *node) block(index int) []byte {
	return n.data[index*blockBytes : min((index+1)*blockBytes, len(n.data))]
}

func extend(b []byte, size int) []byte { return append(b, make([]byte, max(0, size-len(b)))...) }

// recover makes the node, and all below it, what a restart finds. The order is fixed so that a seed can be replayed.
func (n *node) recover(luck fate) {
	if n.isDir() {
		n.entries = maps.Clone(n.durableEntries)
		for _, name := range slices.Sorted(maps.Keys(n.entries)) {
			n.entries[name].recover(luck)
		}
		return
	}
	synced, size := len(n.durableData), len(n.data)
	if !luck.keeps() {
		size = synced
		if luck.keeps() {
			size += luck.IntN(len(n.data) - synced + 1)
		}
	}
	n.durableData = extend(n.durableData, len(n.data))
	for _, index := range slices.Sorted(maps.Keys(n.dirty)) {
		written, start := n.block(index), index*blockBytes
		saved := n.durableData[start : start+len(written)]
		if luck.keeps() {
			copy(saved, written)
		} else if luck.keeps() {
			tear(saved, written, synced-start, luck)
		}
	}
	n.durableData = n.durableData[:size]
	n.data = slices.Clone(n.durableData)
	clear(n.dirty)
}

// tear saves the start of a block, and may leave junk in the rest. Synced bytes that were not changed are never harmed.
func tear(saved, written []byte, synced int, luck fate) {
	cut := copy(saved, written[:luck.IntN(len(written))])
	if luck.IntN(2) == 0 {
		return
	}
	for i := cut; i < len(saved); i++ {
		if i >= synced || saved[i] != written[i] {
			saved[i] = byte(luck.Uint32())
		}
	}
}

func (n *node) info(name string) fs.FileInfo {
	info := fileInfo{name: name, size: int64(len(n.data)), mode: 0o600, modified: n.modified, identity: n.identity()}
	if n.isDir() {
		info.mode = fs.ModeDir | 0o700
	}
	return info
}

type fileInfo struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
	identity vfs.Identity
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) Mode() fs.FileMode  { return i.mode }
func (i fileInfo) ModTime() time.Time { return i.modified }
func (i fileInfo) IsDir() bool        { return i.mode.IsDir() }
func (i fileInfo) Sys() any           { return i.identity }
