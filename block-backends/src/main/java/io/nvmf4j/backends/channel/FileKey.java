package io.nvmf4j.backends.channel;

/**
 * Identifies a file by values that are the same on every kernel version. A file backend's identity is not: it is
 * derived from whatever the running kernel reports.
 *
 * @param handle the filesystem, the inode and the file handle
 * @param birthTime empty if this kernel reports none
 */
public record FileKey(String handle, String birthTime) {
    /** Whether a file with the same handle and the given birth time is this file. An unknown birth time matches any. */
    public boolean hasBirthTime(String other) {
        return birthTime.isEmpty() || other.isEmpty() || birthTime.equals(other);
    }
}
