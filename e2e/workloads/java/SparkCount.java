import org.apache.spark.sql.SparkSession;

/** Counts a topic's different values in one batch. The arguments are the topic, then a bootstrap address and a name for each count. */
public final class SparkCount {
    public static void main(String[] args) {
        var spark = SparkSession.builder()
                .master("local[2]")
                .config("spark.ui.enabled", false)
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.sql.shuffle.partitions", 2)
                .getOrCreate();
        for (int i = 1; i < args.length; i += 2) {
            var records = spark.read()
                    .format("kafka")
                    .option("kafka.bootstrap.servers", args[i])
                    .option("kafka.client.id", args[i + 1])
                    .option("subscribe", args[0])
                    .load();
            System.out.println(args[i + 1] + " counted " + records.select("value").distinct().count());
        }
        spark.stop();
    }
}
