import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

public final class Consume {
    public static void main(String[] args) throws Exception {
        String topic = args[0];
        Properties settings = Driver.settings(args);
        long pause = Long.parseLong(settings.getProperty("driver.pause.ms", "0"));
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        if (settings.containsKey("group.id")) {
            consumer.subscribe(List.of(topic));
        } else if (topic.endsWith("*")) {
            String prefix = topic.substring(0, topic.length() - 1);
            consumer.assign(consumer.listTopics().values().stream().flatMap(List::stream)
                .filter(p -> p.topic().startsWith(prefix)).map(p -> new TopicPartition(p.topic(), p.partition())).toList());
        } else {
            consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
        }
        Driver.printUntilStopped(consumer, () -> {
            LockSupport.parkNanos(Duration.ofMillis(pause).toNanos());
            return consumer.poll(Duration.ofMillis(500));
        });
    }
}
