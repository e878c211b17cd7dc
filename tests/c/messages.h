// Writes small protobuf messages by hand, for tests that need a GraphDef that no graph would
// export.
#ifndef FERROFLOW_TESTS_MESSAGES_H_
#define FERROFLOW_TESTS_MESSAGES_H_

#include "check.h"

typedef struct {
  unsigned char bytes[1024];
  size_t length;
} Message;

#define EMPTY ((Message){{0}, 0})

// Numbers of the fields that tests set in a ConfigProto, its parts, and RunOptions.
enum {
  CONFIG_DEVICE_COUNT = 1,
  CONFIG_INTRA_OP_THREADS = 2,
  CONFIG_INTER_OP_THREADS = 5,
  CONFIG_GPU_OPTIONS = 6,
  CONFIG_LOG_DEVICE_PLACEMENT = 8,
  CONFIG_OPERATION_TIMEOUT_IN_MS = 11,
  CONFIG_EXPERIMENTAL = 16,
  EXPERIMENTAL_DISABLE_THREAD_SPINNING = 9,
  GPU_OPTIONS_MEMORY_FRACTION = 1,
  GPU_OPTIONS_ALLOW_GROWTH = 4,
  GPU_OPTIONS_VISIBLE_DEVICE_LIST = 5,
  RUN_OPTIONS_TRACE_LEVEL = 1,
  RUN_OPTIONS_TIMEOUT_IN_MS = 2,
};

// Each `with_` function returns a copy of the message with something appended.
static inline Message with_varint(Message message, uint64_t value) {
  while (value > 127) {
    message.bytes[message.length++] = (unsigned char)(value | 128);
    value >>= 7;
  }
  message.bytes[message.length++] = (unsigned char)value;
  return message;
}

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_LENGTH_DELIMITED = 2 };

static inline Message with_tag(Message message, int field, int wire_type) {
  return with_varint(message, ((uint64_t)field << 3) | (uint64_t)wire_type);
}

static inline Message with_int(Message message, int field, int64_t value) {
  message = with_tag(message, field, WIRE_VARINT);
  return with_varint(message, (uint64_t)value);
}

static inline Message with_bytes(Message message, int field, const void *bytes, size_t length) {
  message = with_tag(message, field, WIRE_LENGTH_DELIMITED);
  message = with_varint(message, length);
  if (!CHECK(message.length + length + 32 < sizeof message.bytes)) exit(EXIT_FAILURE);
  memcpy(message.bytes + message.length, bytes, length);
  message.length += length;
  return message;
}

static inline Message with_text(Message message, int field, const char *text) {
  return with_bytes(message, field, text, strlen(text));
}

static inline Message with_message(Message message, int field, Message inner) {
  return with_bytes(message, field, inner.bytes, inner.length);
}

// Appends an entry of a map from strings to messages.
static inline Message with_entry(Message message, int field, const char *key, Message value) {
  Message entry = with_text(EMPTY, 1, key);
  entry = with_message(entry, 2, value);
  return with_message(message, field, entry);
}

// Adds an AttrValue to a NodeDef.
static inline Message with_attr(Message node, const char *name, Message value) {
  return with_entry(node, 5, name, value);
}

// A NodeDef whose type is int32, with one input unless that is NULL.
static inline Message node_def(const char *name, const char *op, const char *input) {
  Message node = with_text(with_text(EMPTY, 1, name), 2, op);
  if (input) node = with_text(node, 3, input);
  return with_attr(node, input ? "T" : "dtype", with_int(EMPTY, 6, TF_INT32));
}

// A GraphDef of that producer version.
static inline Message graph_of(int producer, int count, const Message *nodes) {
  Message graph = with_message(EMPTY, 4, with_int(EMPTY, 1, producer));
  for (int i = 0; i < count; i++) graph = with_message(graph, 1, nodes[i]);
  return graph;
}

#define GRAPH_OF(producer, ...) \
  graph_of(producer, COUNT(((Message[]){__VA_ARGS__})), (Message[]){__VA_ARGS__})

// A ServerDef for task `index` of `job`. Its cluster has one task: task 0 of `only_job`, at
// `address`.
static inline Message single_task_server_def(const char *only_job, const char *address,
                                             const char *job, int index, const char *protocol) {
  enum { CLUSTER = 1, JOB_NAME = 2, TASK_INDEX = 3, PROTOCOL = 5 };
  Message task = with_int(EMPTY, 1, 0);
  task = with_text(task, 2, address);
  Message job_def = with_text(EMPTY, 1, only_job);
  job_def = with_message(job_def, 2, task);
  Message cluster_def = with_message(EMPTY, 1, job_def);

  Message def = with_message(EMPTY, CLUSTER, cluster_def);
  def = with_text(def, JOB_NAME, job);
  def = with_int(def, TASK_INDEX, index);
  return with_text(def, PROTOCOL, protocol);
}

#endif  // FERROFLOW_TESTS_MESSAGES_H_
