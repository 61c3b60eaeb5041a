"""The application for kafka-python and for aiokafka, which has the same interface in coroutines."""

import importlib
import logging

import script

ASSIGNORS = {
    "range": ("range", "RangePartitionAssignor"),
    "roundrobin": ("roundrobin", "RoundRobinPartitionAssignor"),
    "sticky": ("sticky.sticky_assignor", "StickyPartitionAssignor"),
    "cooperative-sticky": ("cooperative_sticky", "CooperativeStickyAssignor"),
}

logging.basicConfig()


class App:
    """A subclass gives library, call(function, *arguments), connect(keywords), fetch(milliseconds) and close()."""

    def __init__(self):
        self.consumer = self.connect(self.keywords())
        if script.in_group:
            self.call(self.consumer.subscribe, [script.topic], None, self.listener())
        # Also in a group: kafka-python 3 can otherwise assign before it knows the topic, and must then do so again.
        numbers = self.await_partition_numbers()
        if not script.in_group:
            partitions = [self.library.TopicPartition(script.topic, number) for number in numbers]
            self.call(self.consumer.assign, partitions)
            self.call(self.on_assigned, partitions)

    def keywords(self):
        keywords = {key.replace(".", "_"): int(value) if value.isdigit() else value for key, value in script.settings.items()}
        keywords["bootstrap_servers"] = keywords["bootstrap_servers"].split(",")
        if script.assignor:
            module, name = ASSIGNORS[script.assignor]
            assignors = importlib.import_module(f"{self.library.__name__}.coordinator.assignors.{module}")
            keywords["partition_assignment_strategy"] = [getattr(assignors, name)]
        if script.user:
            keywords |= {
                "security_protocol": "SASL_PLAINTEXT",
                "sasl_mechanism": "SCRAM-SHA-256",
                "sasl_plain_username": script.user,
                "sasl_plain_password": script.password,
            }
        return keywords

    def listener(self):
        app = self

        class Listener(self.library.ConsumerRebalanceListener):
            def on_partitions_assigned(self, assigned):
                app.on_assigned(assigned)

            def on_partitions_revoked(self, revoked):
                if revoked:
                    script.rebalanced("revoked", revoked)

        return Listener()

    def on_assigned(self, partitions):
        if script.pausing:
            self.consumer.pause(*partitions)
        script.rebalanced("assigned", partitions)

    @staticmethod
    def describe(e):
        name = type(e).__name__
        from_library = any(base.__name__ == "KafkaError" for base in type(e).__mro__)
        return name, e, not from_library or "Authentication" in name or "Authorization" in name

    def await_partition_numbers(self):
        while True:
            try:
                return self.partition_numbers()
            except Exception as e:
                script.survive(self, e)

    def partition_numbers(self):
        return self.call(self.consumer.partitions_for_topic, script.topic)

    def assignment(self):
        return self.consumer.assignment()

    def pause(self, partitions):
        self.call(self.consumer.pause, *partitions)

    def resume(self, partitions):
        self.call(self.consumer.resume, *partitions)

    def poll(self):
        for partition, records in self.fetch(int(script.POLL_SECONDS * 1000)).items():
            for r in records:
                script.record(r.partition, r.offset, r.value)
            highwater = self.consumer.highwater(partition) if partition in self.assignment() else None
            if records and highwater is not None and records[-1].offset + 1 >= highwater:
                script.emit("end", partition.partition, records[-1].offset + 1)

    def seek(self, target):
        partitions = list(self.assignment())
        if not partitions:
            return
        # seek_to_end and its like are lazy, so the offsets are looked up here.
        offsets = self.call(self.consumer.beginning_offsets if target == "start" else self.consumer.end_offsets, partitions)
        if target.isdigit():
            found = self.call(self.consumer.offsets_for_times, dict.fromkeys(partitions, int(target)))
            offsets |= {partition: at.offset for partition, at in found.items() if at}
        for partition, offset in offsets.items():
            self.call(self.consumer.seek, partition, offset)
