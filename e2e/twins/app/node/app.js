// The application for KafkaJS.
const readline = require('node:readline')
const { Kafka, logLevel } = require('kafkajs')

const [topic, ...pairs] = process.argv.slice(2)
const settings = Object.fromEntries(pairs.map(pair => pair.split(/=(.*)/)))
const number = key => Number(settings[key]) || undefined
const emit = (...fields) => console.log(fields.join(' ').replaceAll('\n', ' '))

const kafka = new Kafka({
  brokers: settings['bootstrap.servers'].split(','),
  clientId: settings['client.id'],
  sasl: settings['app.user'] && { mechanism: 'scram-sha-256', username: settings['app.user'], password: settings['app.password'] },
  logLevel: logLevel.INFO,
  // Standard output carries the events.
  logCreator: () => ({ log }) => console.error(JSON.stringify({ ...log, stack: undefined })),
})
const consumer = kafka.consumer({
  groupId: settings['group.id'],
  rackId: settings['client.rack'],
  readUncommitted: settings['isolation.level'] === 'read_uncommitted',
  metadataMaxAge: number('metadata.max.age.ms'),
  maxBytesPerPartition: number('max.partition.fetch.bytes'),
  maxWaitTimeInMs: number('fetch.max.wait.ms'),
  sessionTimeout: number('session.timeout.ms'),
  heartbeatInterval: number('heartbeat.interval.ms'),
})
let pausing = 'app.paused' in settings
let assignment = []

function report(error, fatal) {
  while (error.cause) error = error.cause
  emit(fatal ? 'fatal' : 'error', error.type ?? error.name, error.message)
  if (fatal) process.stdout.write('', () => process.exit(1))
}

function pause(partitions) {
  if (partitions.length > 0) consumer.pause([{ topic, partitions }])
}

// KafkaJS has no event for a revocation, but every join is eager.
function joined({ payload }) {
  if (assignment.length > 0) emit('revoked', ...assignment)
  assignment = payload.memberAssignment[topic] ?? []
  if (pausing) pause(assignment)
  emit('assigned', ...assignment)
}

async function eachBatch({ batch, isStale }) {
  if (isStale()) return
  for (const { offset, value } of batch.messages) emit('record', batch.partition, offset, value.toString('utf8', 0, 32))
  const next = Number(batch.lastOffset()) + 1
  if (next >= Number(batch.highWatermark)) emit('end', batch.partition, next)
}

async function seek(target) {
  const admin = kafka.admin()
  await admin.connect()
  const timed = target !== 'start' && target !== 'end'
  const found = await (timed ? admin.fetchTopicOffsetsByTimestamp(topic, Number(target)) : admin.fetchTopicOffsets(topic))
    .finally(() => admin.disconnect())
  for (const { partition, offset, low } of found) {
    if (assignment.includes(partition)) consumer.seek({ topic, partition, offset: target === 'start' ? low : offset })
  }
}

async function apply([verb, ...words]) {
  if (verb === 'seek') return seek(words[0])
  const partitions = words.length > 0 ? words.map(Number) : assignment
  if (verb === 'pause') return pause(partitions)
  pausing = false
  // Pauses outlast an assignment, so those of partitions that have gone are lifted too.
  consumer.resume([words.length > 0 ? { topic, partitions } : { topic }])
}

async function run() {
  consumer.on(consumer.events.GROUP_JOIN, joined)
  consumer.on(consumer.events.CRASH, ({ payload }) => report(payload.error, !payload.restart))
  await consumer.connect()
  await consumer.subscribe({ topic, fromBeginning: settings['auto.offset.reset'] === 'earliest' })
  await consumer.run({ eachBatch, autoCommitInterval: number('auto.commit.interval.ms') })
  for await (const command of readline.createInterface({ input: process.stdin })) {
    await apply(command.split(' ')).catch(error => report(error, false))
    emit('applied', command)
  }
  await consumer.disconnect()
  process.stdout.write('', () => process.exit())
}

run().catch(error => report(error, true))
