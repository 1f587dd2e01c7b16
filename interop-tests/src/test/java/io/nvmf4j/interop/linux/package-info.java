/**
 * Our host and target against the Linux kernel's, in the guest. Start at {@code LinuxHostTest} and {@code OurHostTest}.
 */
package io.nvmf4j.interop.linux;
