package io.nvmf4j.daemon.control;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.daemon.config.MetricsAddress;
import io.nvmf4j.daemon.status.Metrics;
import io.nvmf4j.daemon.status.StatusReport;
import io.prometheus.metrics.exporter.common.PrometheusScrapeHandler;
import io.prometheus.metrics.exporter.httpserver.DefaultHandler;
import io.prometheus.metrics.exporter.httpserver.HealthyHandler;
import io.prometheus.metrics.exporter.httpserver.HttpExchangeAdapter;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Serves {@link Metrics} over HTTP. Each request has a virtual thread, so a stalled client delays no other. */
public final class MetricsServer {
    private static final int MAX_WAITING_CLIENTS = 128;
    private static final Duration CLIENT_TIMEOUT = Duration.ofSeconds(10);
    private static final int BACKLOG = 1024;
    private static final int MAX_HEADER_BYTES = 32 << 10;

    private MetricsServer() {}

    public static Closeable start(MetricsAddress address, ClientThreads.Work<StatusReport> source) throws IOException {
        ClientThreads clients = new ClientThreads(MAX_WAITING_CLIENTS, CLIENT_TIMEOUT);
        PrometheusRegistry registry = new PrometheusRegistry();
        registry.register((MultiCollector) () -> {
            try {
                return clients.work(() -> Metrics.of(source.run()));
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        PrometheusScrapeHandler scrapes = new PrometheusScrapeHandler(registry);
        HttpServer server = bind(address);
        server.setExecutor(clients);
        server.createContext("/", new DefaultHandler("/metrics"));
        server.createContext("/-/healthy", new HealthyHandler());
        server.createContext("/metrics", exchange -> scrapes.handleRequest(new TextExchange(exchange)));
        server.start();
        MetricsAddress bound =
                new MetricsAddress(address.host(), server.getAddress().getPort());
        System.getLogger(MetricsServer.class.getName()).log(Level.INFO, "metrics at http://" + bound + "/metrics");
        return () -> server.stop(0);
    }

    private static HttpServer bind(MetricsAddress address) throws IOException {
        // By default each client that stalls could hold 380 KiB of headers.
        System.setProperty("sun.net.httpserver.maxReqHeaderSize", Integer.toString(MAX_HEADER_BYTES));
        try {
            return HttpServer.create(
                    new InetSocketAddress(Platform.system().resolve(address.host()), address.port()), BACKLOG);
        } catch (IOException e) {
            throw new IOException(
                    "cannot serve metrics on " + address + " (" + e.getMessage() + "): choose another address", e);
        }
    }

    /** Hides a request's wish for protobuf. The library would choose that format, but we ship no writer for it. */
    private static final class TextExchange extends HttpExchangeAdapter {
        TextExchange(HttpExchange exchange) {
            super(exchange);
        }

        @Override
        public HttpRequest getRequest() {
            return new HttpRequest() {
                @Override
                public Enumeration<String> getHeaders(String name) {
                    Enumeration<String> values = super.getHeaders(name);
                    return name.equalsIgnoreCase("Accept") ? withoutProtobuf(values) : values;
                }

                @Override
                public @Nullable String getQueryString() {
                    String query = super.getQueryString();
                    return query == null ? null : query.replace("debug=prometheus-protobuf", "debug=text");
                }
            };
        }

        private static Enumeration<String> withoutProtobuf(Enumeration<String> accepted) {
            return Collections.enumeration(List.of(Collections.list(accepted).stream()
                    .flatMap(value -> Stream.of(value.split(",")))
                    .filter(type -> !type.contains("application/vnd.google.protobuf"))
                    .collect(Collectors.joining(","))));
        }
    }
}
