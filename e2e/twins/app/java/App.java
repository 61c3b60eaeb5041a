import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.errors.AuthorizationException;
import org.apache.kafka.common.errors.UnsupportedVersionException;
import org.apache.kafka.common.serialization.StringDeserializer;

/** The application for Kafka's own client, from 2.1 on. */
public final class App implements ConsumerRebalanceListener {
    private static final String STOP = "stop";
    private static final Map<String, String> ASSIGNORS = Map.of(
        "range", "Range", "roundrobin", "RoundRobin", "sticky", "Sticky", "cooperative-sticky", "CooperativeSticky");
    /** Null before 3.0. */
    private static final Method CURRENT_LAG =
        Arrays.stream(KafkaConsumer.class.getMethods()).filter(m -> m.getName().equals("currentLag")).findAny().orElse(null);

    private final String topic;
    private final KafkaConsumer<String, String> consumer;
    private final Set<TopicPartition> atEnd = new HashSet<>();
    private boolean pausing;

    private App(String topic, Properties settings) {
        this.topic = topic;
        pausing = settings.remove("app.paused") != null;
        if (settings.remove("app.assignor") instanceof String assignor) {
            if (settings.containsKey("group.protocol")) {
                settings.put("group.remote.assignor", assignor);
            } else {
                settings.put("partition.assignment.strategy", "org.apache.kafka.clients.consumer." + ASSIGNORS.get(assignor) + "Assignor");
            }
        }
        if (settings.remove("app.user") instanceof String user) {
            settings.put("security.protocol", "SASL_PLAINTEXT");
            settings.put("sasl.mechanism", "SCRAM-SHA-256");
            settings.put("sasl.jaas.config", "org.apache.kafka.common.security.scram.ScramLoginModule required username=\"%s\" password=\"%s\";"
                .formatted(user, settings.remove("app.password")));
        }
        if (!settings.containsKey("group.id")) {
            // Before 2.2 such consumers all commit to one group, with an empty name.
            settings.put("enable.auto.commit", "false");
        }
        consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    public static void main(String[] args) throws Exception {
        Properties settings = Driver.settings(args);
        try {
            new App(args[0], settings).run(settings.containsKey("group.id"));
        } catch (RuntimeException e) {
            report("fatal", e);
            System.exit(1);
        }
    }

    private void run(boolean inGroup) throws Exception {
        if (inGroup) {
            consumer.subscribe(List.of(topic), this);
        } else {
            consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
            onPartitionsAssigned(consumer.assignment());
        }
        Queue<String> commands = readCommands();
        for (String command; !STOP.equals(command = commands.poll());) {
            try {
                if (command == null) {
                    poll();
                } else {
                    apply(command.split(" "));
                }
            } catch (AuthenticationException | AuthorizationException | UnsupportedVersionException fatal) {
                throw fatal;
            } catch (RuntimeException e) {
                report("error", e);
                Thread.sleep(500);
            }
            if (command != null) {
                print("applied", command);
            }
        }
        consumer.close();
    }

    private static Queue<String> readCommands() {
        Queue<String> commands = new ConcurrentLinkedQueue<>();
        new Thread(() -> {
            new BufferedReader(new InputStreamReader(System.in)).lines().forEach(commands::add);
            commands.add(STOP);
        }).start();
        return commands;
    }

    private void poll() throws IllegalAccessException {
        ConsumerRecords<String, String> records = consumer.poll(Duration.ofMillis(200));
        for (var r : records) {
            print("record", r.partition(), r.offset(), r.value().substring(0, Math.min(32, r.value().length())));
        }
        atEnd.removeAll(records.partitions());
        // The metric that stands in for currentLag is fresh only where records came.
        Set<TopicPartition> known = new HashSet<>(CURRENT_LAG == null ? records.partitions() : consumer.assignment());
        known.removeAll(consumer.paused());
        for (TopicPartition partition : known) {
            if (!hasNoLag(partition)) {
                atEnd.remove(partition);
            } else if (atEnd.add(partition)) {
                print("end", partition.partition(), consumer.position(partition));
            }
        }
    }

    private boolean hasNoLag(TopicPartition partition) throws IllegalAccessException {
        if (CURRENT_LAG == null) {
            return consumer.metrics().values().stream().anyMatch(m -> m.metricName().name().equals("records-lag")
                && String.valueOf(partition.partition()).equals(m.metricName().tags().get("partition"))
                && m.metricValue().equals(0.0));
        }
        try {
            return CURRENT_LAG.invoke(consumer, partition).equals(OptionalLong.of(0));
        } catch (InvocationTargetException e) {
            throw (RuntimeException) e.getCause();
        }
    }

    private void apply(String[] words) {
        switch (words[0]) {
            case "seek" -> seek(words[1]);
            case "pause" -> consumer.pause(named(words));
            case "resume" -> {
                pausing = false;
                consumer.resume(named(words));
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
    }

    private Collection<TopicPartition> named(String[] words) {
        return words.length == 1 ? consumer.assignment()
            : Arrays.stream(words).skip(1).map(p -> new TopicPartition(topic, Integer.parseInt(p))).toList();
    }

    private void seek(String target) {
        Set<TopicPartition> partitions = consumer.assignment();
        atEnd.clear();
        if (target.equals("start")) {
            consumer.seekToBeginning(partitions);
        } else if (target.equals("end")) {
            consumer.seekToEnd(partitions);
        } else {
            Map<TopicPartition, Long> times = new HashMap<>();
            partitions.forEach(p -> times.put(p, Long.parseLong(target)));
            var found = consumer.offsetsForTimes(times);
            for (TopicPartition partition : partitions) {
                if (found.get(partition) == null) {
                    consumer.seekToEnd(List.of(partition));
                } else {
                    consumer.seek(partition, found.get(partition).offset());
                    // Under KIP-848 the offset found passes for the high watermark until the next fetch.
                    atEnd.add(partition);
                }
            }
        }
        // A seek to either end is lazy until the position is asked for.
        partitions.forEach(consumer::position);
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        if (pausing) {
            consumer.pause(partitions);
        }
        atEnd.removeAll(partitions);
        print("assigned", partitions.stream().map(TopicPartition::partition).toArray());
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        print("revoked", partitions.stream().map(TopicPartition::partition).toArray());
    }

    private static void report(String kind, RuntimeException e) {
        e.printStackTrace();
        print(kind, e.getClass().getSimpleName(), String.valueOf(e.getMessage()).replace('\n', ' '));
    }

    private static void print(String kind, Object... fields) {
        StringBuilder line = new StringBuilder(kind);
        for (Object field : fields) {
            line.append(' ').append(field);
        }
        System.out.println(line);
    }
}
