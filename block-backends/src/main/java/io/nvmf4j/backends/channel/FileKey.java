package io.nvmf4j.backends.channel;

/**
 * Names a file by what no kernel version changes, whereas its identity follows from whatever the kernel reports.
 *
 * @param handle the filesystem, the inode and the file handle
 * @param birthTime empty if this kernel reports none
 */
public record FileKey(String handle, String birthTime) {
    /** Whether a file with the same handle and this birth time, which may be unknown too, is the same file. */
    public boolean hasBirthTime(String other) {
        return birthTime.isEmpty() || other.isEmpty() || birthTime.equals(other);
    }
}
