/**
 * The client library against the embedded target, in one JVM over loopback. {@code BlockDeviceContract} is the suite
 * that every kind of device passes. The other tests break connections with {@code TcpProxy}.
 */
package io.nvmf4j.interop.host;
