// A weight is held once, whatever is derived from it and however many plans use it.
#include <pthread.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "footprint.h"

enum { SIDE = 1024, LAYER_MB = SIDE * SIDE / FLOATS_PER_MB, MOST_LAYERS = 224 };

typedef struct {
  TF_Graph *graph;
  TF_Session *session;
  int layers;
  Weight weights[MOST_LAYERS];
  TF_Output x;
  TF_Output y;
  TF_Tensor *row;
} Model;

// Each layer takes the mean of a row.
static void build(Model *model, TF_DataType dtype, int layers) {
  model->graph = TF_NewGraph();
  model->session = new_session(model->graph);
  model->layers = layers;
  model->row = full_matrix(1, SIDE, 3);
  model->x = typed_input(model->graph, TF_FLOAT);
  model->y = model->x;
  TF_Tensor *initial =
      dtype == TF_FLOAT ? full_matrix(SIDE, SIDE, 1.0f / SIDE) : matrix(TF_HALF, SIDE, SIDE);
  if (dtype == TF_HALF) {
    uint16_t *halves = TF_TensorData(initial);
    for (int i = 0; i < SIDE * SIDE; i++) halves[i] = 0x1400;  // 1 / 1024
  }
  for (int i = 0; i < layers; i++) {
    model->weights[i] = new_weight(model->graph, dtype);
    assign(model->session, &model->weights[i], initial);
    TF_Output value = model->weights[i].value;
    if (dtype == TF_HALF) {
      TF_OperationDescription *description = TF_NewOperation(model->graph, "Cast", fresh_name());
      TF_AddInput(description, value);
      TF_SetAttrType(description, "DstT", TF_FLOAT);
      value = finished(description);
    }
    model->y = op2(model->graph, "MatMul", model->y, value);
  }
  TF_DeleteTensor(initial);
}

static void *serve(void *argument) {
  Model *model = argument;
  CHECK(first_of(model->session, &model->x, &model->row, 1, model->y) == 3);
  return NULL;
}

// The megabytes that a process may take to serve weights of this size.
static long serving_size(long megabytes) { return megabytes + megabytes / 20 + 8; }

static void dense_weights_are_held_once(void) {
  static Model model;
  long before = resident_mb();
  build(&model, TF_FLOAT, scaled(896) / LAYER_MB);
  serve(&model);
  CHECK_GROWTH(before, serving_size(scaled(896)));
}

static void several_first_calls_at_once_derive_a_weight_once(void) {
  enum { THREADS = 6, LAYERS = 8 };
  static Model model;
  long peak = process_figure("VmHWM:") >> 10;
  build(&model, TF_HALF, LAYERS);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, serve, &model), 0);
  for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_join(threads[i], NULL), 0);
  // The halves, their packed floats, one layer on its way, and the library's own pages.
  long library = process_figure("RssFile:") >> 10;
  long allowed = LAYERS * LAYER_MB * 3 / 2 + 2 * LAYER_MB + library;
  long growth = (process_figure("VmHWM:") >> 10) - peak;
  CHECK(growth <= allowed);
}

static void lists_of_fetches_share_cast_weights(void) {
  static Model model;
  long before = resident_mb();
  build(&model, TF_HALF, 2 * scaled(64) / LAYER_MB);
  for (int i = 0; i < 6; i++) {
    model.y = op1(model.graph, "Identity", model.y);
    serve(&model);
  }
  CHECK_GROWTH(before, serving_size(3 * scaled(64)));
}

static void lists_of_fetches_share_folded_constants(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output weight = tensor_constant(graph, "negated", full_matrix(SIDE, SIDE, -1.0f / SIDE));
  TF_Output x = typed_input(graph, TF_FLOAT);
  TF_Output y = op2(graph, "MatMul", x, op1(graph, "Neg", weight));
  TF_Session *session = new_session(graph);
  TF_Tensor *row = full_matrix(1, SIDE, 3);
  CHECK(first_of(session, &x, &row, 1, y) == 3);
  long before = resident_mb();
  for (int i = 0; i < 6; i++) CHECK(first_of(session, &x, &row, 1, op1(graph, "Identity", y)) == 3);
  CHECK_GROWTH(before, 1);
}

static TF_OperationDescription *on_checkpoint(Model *model, const char *op, int layer) {
  char file[32];
  snprintf(file, sizeof file, "layer%d", layer);
  TF_Output prefix = string_constant(model->graph, fresh_name(), scratch(file).text, 0);
  TF_Output names = string_constant(model->graph, fresh_name(), "w", 1);
  TF_Output slices = string_constant(model->graph, fresh_name(), "", 1);
  TF_OperationDescription *description = TF_NewOperation(model->graph, op, fresh_name());
  TF_AddInput(description, prefix);
  TF_AddInput(description, names);
  TF_AddInput(description, slices);
  return description;
}

static void run_all(Model *model, const TF_Operation **targets) {
  TF_SessionRun(model->session, NULL, NULL, NULL, 0, NULL, NULL, 0, targets, model->layers, NULL,
                status);
  CHECK_OK();
}

static void saving_and_restoring_leave_a_live_model_its_size(void) {
  static Model model;
  const TF_Operation *saves[MOST_LAYERS];
  const TF_Operation *restores[MOST_LAYERS];
  long before = resident_mb();
  build(&model, TF_FLOAT, scaled(256) / LAYER_MB);
  for (int i = 0; i < model.layers; i++) {
    TF_OperationDescription *description = on_checkpoint(&model, "SaveV2", i);
    TF_AddInputList(description, &model.weights[i].value, 1);
    saves[i] = finished(description).oper;
    description = on_checkpoint(&model, "RestoreV2", i);
    TF_SetAttrTypeList(description, "dtypes", (TF_DataType[]){TF_FLOAT}, 1);
    restores[i] = assignment(model.graph, model.weights[i].handle, finished(description));
  }
  serve(&model);
  run_all(&model, saves);
  for (int i = 0; i < 8; i++) serve(&model);
  CHECK_GROWTH(before, serving_size(scaled(256)));
  for (int runs = 0; runs < 8; runs = 2 * runs + 1) {
    run_all(&model, restores);
    CHECK_GROWTH(before, serving_size(scaled(256)));
    for (int i = 0; i < runs; i++) serve(&model);
  }
  CHECK_GROWTH(before, serving_size(scaled(256)));
}

static void a_model_runs_without_room_to_pack_it(void) {
  static Model model;
  build(&model, TF_FLOAT, scaled(256) / LAYER_MB);
  rlim_t bytes = (rlim_t)(process_figure("VmSize:") + (scaled(160) << 10)) << 10;
  CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}), 0);
  for (int i = 0; i < 3; i++) serve(&model);
}

// Multiplies by `count` different slices of a variable of 2 MB: ever shorter prefixes, or else a
// sliding window.
static Model *multiply_by_slices(int count, int is_prefix) {
  enum { COLUMNS = 64, ROWS = 2 * FLOATS_PER_MB / COLUMNS };
  static Model model;
  model.graph = TF_NewGraph();
  model.session = new_session(model.graph);
  Weight weight = new_weight(model.graph, TF_FLOAT);
  TF_Tensor *initial = full_matrix(ROWS, COLUMNS, 1);
  assign(model.session, &weight, initial);
  TF_Output feeds[] = {typed_input(model.graph, TF_FLOAT), placeholder(model.graph, "begin"),
                       placeholder(model.graph, "size")};
  TF_OperationDescription *description = TF_NewOperation(model.graph, "Slice", "slice");
  TF_AddInput(description, weight.value);
  TF_AddInput(description, feeds[1]);
  TF_AddInput(description, feeds[2]);
  TF_Output slice = finished(description);
  TF_Output y = op2(model.graph, "MatMul", feeds[0], slice);

  long before = resident_mb();
  for (int i = 0; i < count; i++) {
    int begin = is_prefix ? 0 : i;
    int rows = is_prefix ? ROWS - 16 * i : 64;
    TF_Tensor *values[] = {full_matrix(1, rows, 1),
                           int_tensor((int64_t[]){2}, 1, (int32_t[]){begin, 0}),
                           int_tensor((int64_t[]){2}, 1, (int32_t[]){rows, -1})};
    CHECK(first_of(model.session, feeds, values, COUNT(feeds), y) == (float)rows);
    for (int value = 0; value < COUNT(values); value++) TF_DeleteTensor(values[value]);
  }
  CHECK_GROWTH(before, 5);
  return &model;
}

static void prefixes_of_a_variable_are_not_kept(void) { multiply_by_slices(scaled(500), 1); }

static void *delete_on_this_thread(void *session) {
  delete_session(session);
  return NULL;
}

static void delete_on_a_small_stack(TF_Session *session) {
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, 256 << 10));
  CHECK(!pthread_create(&thread, &attributes, delete_on_this_thread, session) &&
        !pthread_join(thread, NULL));
}

static void many_slices_are_not_kept_and_need_no_stack_to_delete(void) {
  delete_on_a_small_stack(multiply_by_slices(8000, 0)->session);
}

// What is computed from a variable is kept with it, and so is what is computed from that, and so
// on.
static void a_long_chain_of_derived_weights_needs_no_stack_to_delete(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Session *session = new_session(graph);
  Weight weight = new_weight(graph, TF_FLOAT);
  assign(session, &weight, full_matrix(1, 16, 3));
  TF_Output y = weight.value;
  for (int i = 0; i < 5001; i++) y = op1(graph, "Neg", y);
  CHECK(first_of(session, NULL, NULL, 0, y) == -3);
  delete_on_a_small_stack(session);
}

// The packed form is then the only copy, whether it is read as it lies or transposed.
static void a_packed_weight_reads_back_whole(void) {
  enum { ROWS = 301, COLUMNS = 203 };
  for (int is_transposed = 0; is_transposed < 2; is_transposed++) {
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = new_session(graph);
    Weight weight = new_weight(graph, TF_FLOAT);
    TF_Tensor *initial = matrix(TF_FLOAT, ROWS, COLUMNS);
    TF_Tensor *fetched;
    for (int i = 0; i < ROWS * COLUMNS; i++) ((float *)TF_TensorData(initial))[i] = (float)i;
    assign(session, &weight, initial);
    TF_Output x = typed_input(graph, TF_FLOAT);
    TF_OperationDescription *description = TF_NewOperation(graph, "MatMul", "product");
    TF_AddInput(description, x);
    TF_AddInput(description, weight.value);
    TF_SetAttrBool(description, "transpose_b", (unsigned char)is_transposed);
    TF_Tensor *row = full_matrix(1, is_transposed ? COLUMNS : ROWS, 0);
    CHECK(first_of(session, &x, &row, 1, finished(description)) == 0);

    TF_SessionRun(session, NULL, NULL, NULL, 0, &weight.value, &fetched, 1, NULL, 0, NULL, status);
    CHECK_OK();
    CHECK(memcmp(TF_TensorData(fetched), TF_TensorData(initial), TF_TensorByteSize(initial)) == 0);
    TF_DeleteTensor(fetched);
    TF_DeleteTensor(row);
    TF_DeleteTensor(initial);
    delete_session(session);
    TF_DeleteGraph(graph);
  }
}

// Runs a model in int8 until it is warm, and checks that its weights then read back exactly.
// Returns how many megabytes it took while it was warm.
static long size_in_int8(int layers) {
  static Model model;
  FF_SetPrecision("int8", status);
  long before = resident_mb();
  build(&model, TF_FLOAT, layers);
  // The first column, which gives the result, gets an element that 8 bits cannot hold.
  TF_Tensor *first = full_matrix(SIDE, SIDE, 1.0f / SIDE);
  *(float *)TF_TensorData(first) = 1e-7f;
  assign(model.session, &model.weights[0], first);
  TF_DeleteTensor(first);
  for (int run = 0; run < 12; run++) {
    float mean = first_of(model.session, &model.x, &model.row, 1, model.y);
    CHECK(mean > 2.9f && mean < 3.1f);
  }
  long size = resident_mb() - before;
  fprintf(stderr, "%d MB of weights in int8: %+ld MB\n", layers * LAYER_MB, size);
  CHECK(first_of(model.session, NULL, NULL, 0, model.weights[0].value) == 1e-7f);
  return size;
}

static void quantised_weights_leave_their_floats_on_disk(void) {
  enum { TMPFS_MAGIC = 0x01021994 };
  unsetenv("TMPDIR");
  struct statfs system;
  int has_disk = access("/var/tmp", W_OK) == 0 && statfs("/var/tmp", &system) == 0 &&
                 system.f_type != TMPFS_MAGIC;
  int megabytes = scaled(256);
  long most = has_disk ? megabytes / 4 : megabytes + megabytes / 4;
  CHECK(size_in_int8(megabytes / LAYER_MB) <= serving_size(most) + 2 * LAYER_MB);
}

static void quantised_weights_keep_their_floats_where_no_file_can_hold_them(void) {
  setenv("TMPDIR", "/no/such/folder", 1);
  CHECK(size_in_int8(2) >= 2 * LAYER_MB);
  unsetenv("TMPDIR");
  // A write past this limit would end the process with a signal.
  struct rlimit limit = {1 << 20, 1 << 20};
  CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  CHECK(size_in_int8(2) >= 2 * LAYER_MB);
}

int main(void) {
  MEASURE(dense_weights_are_held_once);
  MEASURE(several_first_calls_at_once_derive_a_weight_once);
  MEASURE(lists_of_fetches_share_cast_weights);
  MEASURE(lists_of_fetches_share_folded_constants);
  MEASURE(saving_and_restoring_leave_a_live_model_its_size);
  MEASURE(a_model_runs_without_room_to_pack_it);
  MEASURE(prefixes_of_a_variable_are_not_kept);
  MEASURE(many_slices_are_not_kept_and_need_no_stack_to_delete);
  MEASURE(a_long_chain_of_derived_weights_needs_no_stack_to_delete);
  MEASURE(quantised_weights_leave_their_floats_on_disk);
  MEASURE(quantised_weights_keep_their_floats_where_no_file_can_hold_them);
  RUN(a_packed_weight_reads_back_whole);
  return finish();
}
