// Under RLIMIT_AS, work that needs many small blocks gives a status too. Each kind is tried with more and more room until it
// succeeds, so that memory runs out at many of its stages.
#include <sys/resource.h>

#include "guest.h"

enum { NODES = 10000, ELEMENTS = 100000 };

static TF_Graph *graph;
static TF_Session *session;
static TF_Output x, y;
static TF_Buffer bytes;
static const char *op;

// `attempt` leaves its outcome in `status`. The limit is lifted at the end.
static void with_growing_room(void (*attempt)(void)) {
  struct rlimit limit, original;
  CHECK_EQ(getrlimit(RLIMIT_AS, &original), 0);
  long base = process_figure("VmSize:"), room = 2048, refusals = 0;
  for (limit = original; room < 1 << 20; room += room / 4, refusals++) {
    limit.rlim_cur = (rlim_t)(base + room) << 10;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    attempt();
    if (TF_GetCode(status) != TF_RESOURCE_EXHAUSTED) break;
  }
  CHECK_EQ(setrlimit(RLIMIT_AS, &original), 0);
  fprintf(stderr, "%ld refusals, and then %ld KB were enough\n", refusals, room);
  CHECK_OK();
  CHECK(refusals > 0);
}

static const char *link_name(int number) {
  static char names[2][20];
  snprintf(names[number % 2], sizeof *names, "n%d", number);
  return names[number % 2];
}

// Adds to a chain of negations from where the last attempt stopped.
static void extend_chain(void) {
  static int length;
  for (; length < NODES; length++) {
    TF_OperationDescription *description = TF_NewOperation(graph, "Neg", link_name(length + 1));
    TF_AddInput(description, y);
    TF_Operation *oper = TF_FinishOperation(description, status);
    if (!oper) return;
    y.oper = oper;
  }
}

static void export_graph(void) {
  TF_Buffer *def = TF_NewBuffer();
  TF_GraphToGraphDef(graph, def, status);
  TF_DeleteBuffer(def);
}

static void run_graph(void) {
  TF_Tensor *input = int_scalar(ELEMENTS), *output = NULL;
  TF_SessionRun(session, NULL, &x, &input, 1, &y, &output, 1, NULL, 0, NULL, status);
  TF_DeleteTensor(output);
  TF_DeleteTensor(input);
}

static void building(void) {
  with_growing_room(extend_chain);
  CHECK_EQ(count_operations(graph), NODES + 1);
}

static void exporting(void) {
  extend_chain();
  with_growing_room(export_graph);
}

static void planning(void) {
  extend_chain();
  with_growing_room(run_graph);
  CHECK_EQ(run_int(session, x, 3, y), 3);
}

static void append(Message message) {
  memcpy((char *)bytes.data + bytes.length, message.bytes, message.length);
  bytes.length += message.length;
}

// The chain as a GraphDef, after `margin` bytes. It is written here since a graph, once freed, would leave room behind.
static void write_chain(size_t margin) {
  bytes = (TF_Buffer){malloc(NODES * 64), margin, NULL};
  append(GRAPH_OF(27, node_def(link_name(0), "Placeholder", NULL)));
  for (int i = 1; i <= NODES; i++) append(with_message(EMPTY, 1, node_def(link_name(i), "Neg", link_name(i - 1))));
}

static void import_chain(void) {
  import_bytes(graph, bytes.data, bytes.length);
  CHECK_EQ(count_operations(graph), TF_GetCode(status) == TF_OK ? NODES + 2 : 1);
}

static void importing(void) {
  write_chain(0);
  with_growing_room(import_chain);
}

static void load_chain(void) {
  FF_File file = {"saved_model.pb", bytes.data, bytes.length};
  FF_DeleteModel(FF_LoadModelFromMemory(&file, 1, "", NULL, status));
}

// The graph is field 2 of a MetaGraphDef, which is field 2 of the model. Both lengths take three bytes.
static void loading(void) {
  write_chain(8);
  Message head = with_varint(with_varint(EMPTY, 2 << 3 | 2), bytes.length - 4);
  head = with_varint(with_varint(head, 2 << 3 | 2), bytes.length - 8);
  memcpy((char *)bytes.data, head.bytes, 8);
  with_growing_room(load_chain);
}

static TF_Output cast(TF_Output input, TF_DataType type) {
  TF_OperationDescription *description = TF_NewOperation(graph, "Cast", "cast");
  TF_AddInput(description, input);
  TF_SetAttrType(description, "DstT", type);
  return finished(description);
}

// Gives `op` an input that grows with x.
static void running_an_op(void) {
  TF_Output zero = constant(graph, "zero", 0), one = constant(graph, "one", 1);
  TF_OperationDescription *description = TF_NewOperation(graph, "Range", "numbers");
  TF_AddInput(description, zero), TF_AddInput(description, x), TF_AddInput(description, one);
  TF_Output numbers = finished(description);

  description = TF_NewOperation(graph, op, op);
  if (!strcmp(op, "Qr")) {
    TF_AddInput(description, cast(binary(graph, "ExpandDims", "column", numbers, one), TF_FLOAT));
  } else if (!strcmp(op, "SparseReorder")) {
    TF_Output wide = cast(unary(graph, "InvertPermutation", "positions", numbers), TF_INT64);
    TF_AddInput(description, binary(graph, "ExpandDims", "indices", wide, one));
    TF_AddInput(description, numbers);
    TF_Tensor *shape = TF_AllocateTensor(TF_INT64, (int64_t[]){1}, 1, sizeof(int64_t));
    *(int64_t *)TF_TensorData(shape) = ELEMENTS;
    TF_AddInput(description, tensor_constant(graph, "shape", shape));
  } else if (!strcmp(op, "StringSplitV2")) {
    TF_AddInput(description, unary(graph, "AsString", "texts", numbers));
    TF_AddInput(description, string_constant(graph, "separator", "1", 0));
  } else {
    TF_AddInput(description, numbers);
  }
  if (!strcmp(op, "TopKV2")) TF_AddInput(description, x);
  if (!strcmp(op, "DynamicPartition")) {
    TF_AddInput(description, unary(graph, "ZerosLike", "partitions", numbers));
    TF_SetAttrInt(description, "num_partitions", 2);
  }
  y = finished(description);
  with_growing_room(run_graph);
}

static void large_graphs_give_a_status(void) {
  void (*stages[])(void) = {building, exporting, planning, importing, loading};
  for (int i = 0; i < COUNT(stages); i++) in_child(stages[i]);
}

static void the_scratch_memory_of_ops_gives_a_status(void) {
  const char *ops[] = {"Unique", "DynamicPartition", "TopKV2", "Qr", "SparseReorder", "StringSplitV2"};
  for (int i = 0; i < COUNT(ops); i++) {
    fprintf(stderr, "%s: ", op = ops[i]);
    in_child(running_an_op);
  }
}

int main(void) {
  if (under_valgrind()) return EXIT_SUCCESS;
  setenv("TF_NUM_INTRAOP_THREADS", "1", 1);
  status = TF_NewStatus();
  graph = TF_NewGraph();
  x = y = placeholder(graph, "x");
  session = new_session(graph);
  RUN(large_graphs_give_a_status);
  RUN(the_scratch_memory_of_ops_gives_a_status);
  delete_session(session);
  TF_DeleteGraph(graph);
  return finish();
}
