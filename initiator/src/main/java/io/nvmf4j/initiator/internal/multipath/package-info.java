/**
 * The paths of one device: reconnecting, ANA states, fencing lost controllers, and telling the I/O channels which
 * controllers to use. It runs on the control reactor. Start at {@code MultipathNamespace}, then {@code ControllerPath}.
 */
package io.nvmf4j.initiator.internal.multipath;
