from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

import script

TIMEOUT_SECONDS = 30
COOPERATIVE = script.in_group and script.assignor == "cooperative-sticky"


class App:
    def __init__(self):
        settings = script.settings | {"enable.partition.eof": True, "error_cb": self.on_error}
        if wait := settings.pop("fetch.max.wait.ms", None):
            settings["fetch.wait.max.ms"] = wait
        if settings["auto.offset.reset"] == "none":
            settings["auto.offset.reset"] = "error"
        if script.assignor:
            settings["partition.assignment.strategy"] = script.assignor
        if script.user:
            settings |= {
                "security.protocol": "SASL_PLAINTEXT",
                "sasl.mechanism": "SCRAM-SHA-256",
                "sasl.username": script.user,
                "sasl.password": script.password,
            }
        # The library wants a group's name even if it joins none.
        self.consumer = Consumer({"group.id": settings["client.id"]} | settings)
        self.assignment, self.close = self.consumer.assignment, self.consumer.close
        self.paused = set()
        if script.in_group:
            self.consumer.subscribe([script.topic], on_assign=self.on_assign, on_revoke=self.on_revoke)
        else:
            numbers = self.consumer.list_topics(script.topic, TIMEOUT_SECONDS).topics[script.topic].partitions
            self.on_assign(self.consumer, [TopicPartition(script.topic, number) for number in numbers])

    @staticmethod
    def describe(e):
        if isinstance(e, KafkaException):
            return e.args[0].name(), e.args[0].str(), e.args[0].fatal()
        return type(e).__name__, e, True

    def on_error(self, error):
        script.error("error_cb:" + error.name(), error.str(), error.fatal())

    def on_assign(self, consumer, partitions):
        # Only what is assigned can be paused, so this cannot be left to the library.
        (consumer.incremental_assign if COOPERATIVE else consumer.assign)(partitions)
        (self.pause if script.pausing else self.resume)(partitions)
        script.rebalanced("assigned", partitions)

    def on_revoke(self, _, partitions):
        script.rebalanced("revoked", partitions)

    def poll(self):
        message = self.consumer.poll(script.POLL_SECONDS)
        if message is None:
            return
        if not message.error():
            script.record(message.partition(), message.offset(), message.value())
        elif message.error().code() == KafkaError._PARTITION_EOF:
            script.emit("end", message.partition(), message.offset())
        else:
            raise KafkaException(message.error())

    def seek(self, target):
        offset = {"start": OFFSET_BEGINNING, "end": OFFSET_END}.get(target) or int(target)
        positions = [TopicPartition(script.topic, p.partition, offset) for p in self.assignment()]
        if target.isdigit() and positions:
            positions = self.consumer.offsets_for_times(positions, TIMEOUT_SECONDS)
        try:
            for position in positions:
                self.consumer.seek(position)
        except KafkaException as e:
            if e.args[0].code() != KafkaError._STATE:
                raise
            self.assign_again(positions)

    def assign_again(self, positions):
        """A partition refuses a seek before it has started, and once an error has stopped it."""
        if COOPERATIVE:
            self.consumer.incremental_unassign(positions)
            self.consumer.incremental_assign(positions)
        else:
            self.consumer.assign(positions)

    def pause(self, partitions):
        self.consumer.pause([p for p in partitions if p.partition not in self.paused])
        self.paused |= {p.partition for p in partitions}

    def resume(self, partitions):
        # Resuming a partition that is not paused takes it back to where it last was paused.
        self.consumer.resume([p for p in partitions if p.partition in self.paused])
        self.paused -= {p.partition for p in partitions}


script.run(App)
