/**
 * Events for the JDK Flight Recorder. Each is committed on the thread that observed it. Start with
 * {@link io.nvmf4j.core.jfr.FlightEvents}, the only public class.
 */
package io.nvmf4j.core.jfr;
