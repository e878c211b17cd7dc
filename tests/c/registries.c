// Lists of ops and kernels, ApiDef maps, and the exports for what is not supported.
#include "check.h"
#include "tensorflow/c/c_api_experimental.h"

static void ops_and_kernels_are_listed(void) {
  TF_Buffer *buffers[] = {TF_GetAllOpList(), TF_GetAllRegisteredKernels(status),
                          TF_GetRegisteredKernelsForOp("MatMul", status), TF_GetRegisteredKernelsForOp("None", status)};
  CHECK_OK();
  CHECK(contains(buffers[0], "transpose_a") && contains(buffers[0], "TPUReplicateMetadata"));
  CHECK(contains(buffers[1], "MatMul") && contains(buffers[1], "Conv2D"));
  CHECK(contains(buffers[2], "MatMul") && contains(buffers[2], "CPU") && !contains(buffers[2], "Conv2D"));
  CHECK_EQ(buffers[3]->length, 0);
  for (int i = 0; i < COUNT(buffers); i++) TF_DeleteBuffer(buffers[i]);
}

static void put(TF_ApiDefMap *map, const char *text) { TF_ApiDefMapPut(map, text, strlen(text), status); }

static void api_defs_are_overridden(void) {
  TF_Buffer *ops = TF_GetAllOpList();
  TF_ApiDefMap *map = TF_NewApiDefMap(ops, status);
  TF_DeleteBuffer(ops);
  put(map,
      "op {\n"
      "  graph_op_name: \"Neg\"\n"
      "  in_arg { name: \"x\" rename_to: \"value\" }\n"
      "  description: <<END\n"
      "Negates `x`.\n"
      "Keeps \"quotes\".\n"
      "END\n"
      "}\n");
  CHECK_OK();
  put(map, "op { graph_op_name: \"Abs\" in_arg { name: \"absent\" } }");
  CHECK_ERROR(TF_FAILED_PRECONDITION, "absent");
  put(map, "op {");
  CHECK_ERROR(TF_INVALID_ARGUMENT, "");

  TF_Buffer *def = TF_ApiDefMapGet(map, "Neg", 3, status);
  CHECK(contains(def, "Negates `value`.\nKeeps \"quotes\"."));
  TF_DeleteBuffer(def);
  CHECK(!TF_ApiDefMapGet(map, "None", 4, status));
  CHECK_OK();
  put(map, "");
  CHECK_ERROR(TF_FAILED_PRECONDITION, "TF_ApiDefMapGet");
  TF_DeleteApiDefMap(map);
}

static int logged;

static void count_message(const char *message) { logged += message != NULL; }

static void absent_plugins_are_refused_quietly(void) {
  TF_RegisterLogListener(count_message);
  CHECK(!TF_LoadLibrary("libabsent_ops.so", status));
  CHECK_ERROR(TF_NOT_FOUND, "libabsent_ops.so");
  TF_DeletePluggableDeviceLibraryHandle(TF_LoadPluggableDeviceLibrary("libabsent_ops.so", status));
  CHECK_ERROR(TF_NOT_FOUND, "libabsent_ops.so");
  CHECK_EQ(TF_GetOpList(NULL).length, 0);
  TF_DeleteLibraryHandle(NULL);
  CHECK(!TF_GraphImportGraphDefWithResultsNoSerialization(NULL, NULL, NULL, status));
  CHECK_ERROR(TF_UNIMPLEMENTED, "C++");
  CHECK_EQ(logged, 0);
}

int main(void) {
  RUN(ops_and_kernels_are_listed);
  RUN(api_defs_are_overridden);
  if (FERROFLOW) RUN(absent_plugins_are_refused_quietly);
  return finish();
}
