import logging

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

import driver


def consume():
    consumer = KafkaConsumer(**driver.keywords())
    # Also in a group: kafka-python 3 can otherwise assign before it knows the topic, and then reads nothing.
    partitions = consumer.partitions_for_topic(driver.topic)
    if "group.id" in driver.settings:
        consumer.subscribe([driver.topic])
    else:
        consumer.assign([TopicPartition(driver.topic, p) for p in partitions])
    while not driver.stopping.is_set():
        for records in consumer.poll(500).values():
            for r in records:
                driver.delivered(r.partition, r.offset, r.value)
    consumer.close()


def produce():
    producer = KafkaProducer(**driver.keywords())
    transactional = "transactional.id" in driver.settings
    if transactional:
        producer.init_transactions()
    for messages, commit in driver.batches():
        if transactional:
            producer.begin_transaction()
        for sent in [producer.send(driver.topic, value, key, partition=partition) for partition, key, value in messages]:
            sent.get()
        if transactional:
            (producer.commit_transaction if commit else producer.abort_transaction)()
        if commit:
            driver.acknowledged(messages)
    producer.close()


logging.basicConfig()
{"consume": consume, "produce": produce}[driver.role]()
