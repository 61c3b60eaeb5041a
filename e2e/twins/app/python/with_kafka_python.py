import kafka

import pure
import script


class App(pure.App):
    library = kafka

    def call(self, function, *arguments):
        return function(*arguments)

    def connect(self, keywords):
        for absent_from_old_releases in {"client_rack", "isolation_level"} - kafka.KafkaConsumer.DEFAULT_CONFIG.keys():
            keywords.pop(absent_from_old_releases, None)
        consumer = kafka.KafkaConsumer(**keywords)
        if script.in_group and not kafka.__version__.startswith("2."):
            # It discards a join that outlasts a poll and joins again, so the number of rebalances would be chance.
            join = consumer._coordinator.ensure_active_group
            consumer._coordinator.ensure_active_group = lambda timeout_ms=None: join()
        return consumer

    def fetch(self, milliseconds):
        return self.consumer.poll(milliseconds)

    def close(self):
        self.consumer.close()


script.run(App)
