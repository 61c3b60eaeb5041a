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
        return self.consumer.poll(milliseconds)

    def close(self):
        self.consumer.close()


script.run(App)
