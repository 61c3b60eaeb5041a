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
        return kafka.KafkaConsumer(**keywords)

    def fetch(self, milliseconds):
        if script.in_group and not kafka.__version__.startswith("2."):
            # It discards a join that ends between two polls and joins again, so the number of rebalances would be chance.
            if self.consumer._coordinator.need_rejoin():
                self.consumer._coordinator.ensure_active_group()
            milliseconds *= 5
        return self.consumer.poll(milliseconds)

    def close(self):
        self.consumer.close()


script.run(App)
