import asyncio
import inspect

import aiokafka

import pure
import script


class App(pure.App):
    library = aiokafka
    # It runs only within call, where the application spends nearly all its time.
    loop = asyncio.new_event_loop()

    def call(self, function, *arguments):
        async def in_loop():
            result = function(*arguments)
            return await result if inspect.isawaitable(result) else result

        return self.loop.run_until_complete(in_loop())

    def connect(self, keywords):
        consumer = self.call(lambda: aiokafka.AIOKafkaConsumer(**keywords))
        self.call(consumer.start)
        return consumer

    def partition_numbers(self):
        # The consumer has no public way to look up a topic that it does not yet read.
        self.call(self.consumer._client.add_topic, script.topic)
        return super().partition_numbers()

    def fetch(self, milliseconds):
        return self.call(lambda: self.consumer.getmany(timeout_ms=milliseconds))

    def close(self):
        self.call(self.consumer.stop)


script.run(App)
