// What a file system plugin implements. It exports `TF_InitPlugin`, and `TF_RegisterFilesystemPlugin` loads it.
//
// An entry is optional unless it says otherwise. A call that needs a missing one, and has no default, fails with
// `TF_UNIMPLEMENTED`. Entries get paths that `translate_name` has made, and a status that starts as `TF_OK`:
//
//   TF_NOT_FOUND            the path or one of its parents is missing
//   TF_FAILED_PRECONDITION  a file is in the place of a directory, or the reverse
//   TF_ALREADY_EXISTS       `create_dir` finds the name taken
//
// Memory that a plugin hands over comes from its `plugin_memory_allocate`, and goes to its `plugin_memory_free`.
#ifndef TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_
#define TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_file_statistics.h"
#include "tensorflow/c/tf_status.h"

#ifdef __cplusplus
extern "C" {
#endif

// The library owns these four, and the plugin what they point to. The pointers start as NULL.
typedef struct TF_RandomAccessFile {
  void *plugin_file;
} TF_RandomAccessFile;

typedef struct TF_WritableFile {
  void *plugin_file;
} TF_WritableFile;

typedef struct TF_ReadOnlyMemoryRegion {
  void *plugin_memory_region;
} TF_ReadOnlyMemoryRegion;

typedef struct TF_Filesystem {
  void *plugin_filesystem;
} TF_Filesystem;

// Transactions and options. No function of the C API leads to them.
typedef struct TF_TransactionToken {
  void *token;
  TF_Filesystem *owner;
} TF_TransactionToken;

typedef enum TF_Filesystem_Option_Type {
  TF_Filesystem_Option_Type_Int = 0,
  TF_Filesystem_Option_Type_Real,
  TF_Filesystem_Option_Type_Buffer,
  TF_Filesystem_Num_Option_Types,
} TF_Filesystem_Option_Type;

typedef union TF_Filesystem_Option_Value_Union {
  int64_t int_val;
  double real_val;
  struct {
    char *buf;
    int buf_length;
  } buffer_val;
} TF_Filesystem_Option_Value_Union;

typedef struct TF_Filesystem_Option_Value {
  int type_tag;
  int num_values;
  TF_Filesystem_Option_Value_Union *values;
} TF_Filesystem_Option_Value;

typedef struct TF_Filesystem_Option {
  char *name;
  char *description;
  int per_file;
  TF_Filesystem_Option_Value *value;
} TF_Filesystem_Option;

// Many threads may read one file at once.
typedef struct TF_RandomAccessFileOps {
  // Required.
  void (*cleanup)(TF_RandomAccessFile *file);
  // Returns the number of bytes read, with `TF_OUT_OF_RANGE` if the file ended before `n`. Other failures return -1.
  int64_t (*read)(const TF_RandomAccessFile *file, uint64_t offset, size_t n, char *buffer, TF_Status *status);
} TF_RandomAccessFileOps;

// One thread at a time uses a file.
typedef struct TF_WritableFileOps {
  // Required.
  void (*cleanup)(TF_WritableFile *file);
  // A write that falls short is `TF_RESOURCE_EXHAUSTED`.
  void (*append)(const TF_WritableFile *file, const char *buffer, size_t n, TF_Status *status);
  // Never called.
  int64_t (*tell)(const TF_WritableFile *file, TF_Status *status);
  // The default does nothing.
  void (*flush)(const TF_WritableFile *file, TF_Status *status);
  // The default is `flush`.
  void (*sync)(const TF_WritableFile *file, TF_Status *status);
  // Called once, before `cleanup`.
  void (*close)(const TF_WritableFile *file, TF_Status *status);
} TF_WritableFileOps;

// All three are required.
typedef struct TF_ReadOnlyMemoryRegionOps {
  void (*cleanup)(TF_ReadOnlyMemoryRegion *region);
  const void *(*data)(const TF_ReadOnlyMemoryRegion *region);
  uint64_t (*length)(const TF_ReadOnlyMemoryRegion *region);
} TF_ReadOnlyMemoryRegionOps;

// Many threads may call these at once.
typedef struct TF_FilesystemOps {
  // Both are required. `cleanup` is called only if the scheme turns out to be taken.
  void (*init)(TF_Filesystem *fs, TF_Status *status);
  void (*cleanup)(TF_Filesystem *fs);

  // Each of these requires the table for its kind of file. Regions are used where there are no random-access files.
  // An empty file has no region: that is `TF_INVALID_ARGUMENT`.
  void (*new_random_access_file)(const TF_Filesystem *fs, const char *path, TF_RandomAccessFile *file,
                                 TF_Status *status);
  void (*new_writable_file)(const TF_Filesystem *fs, const char *path, TF_WritableFile *file, TF_Status *status);
  void (*new_appendable_file)(const TF_Filesystem *fs, const char *path, TF_WritableFile *file, TF_Status *status);
  void (*new_read_only_memory_region_from_file)(const TF_Filesystem *fs, const char *path,
                                                TF_ReadOnlyMemoryRegion *region, TF_Status *status);

  void (*create_dir)(const TF_Filesystem *fs, const char *path, TF_Status *status);
  // The default uses `stat` and `create_dir`.
  void (*recursively_create_dir)(const TF_Filesystem *fs, const char *path, TF_Status *status);
  void (*delete_file)(const TF_Filesystem *fs, const char *path, TF_Status *status);
  // A directory that is not empty is `TF_FAILED_PRECONDITION`.
  void (*delete_dir)(const TF_Filesystem *fs, const char *path, TF_Status *status);
  // The default uses `stat`, `get_children`, `delete_file` and `delete_dir`.
  void (*delete_recursively)(const TF_Filesystem *fs, const char *path, uint64_t *undeleted_files,
                             uint64_t *undeleted_dirs, TF_Status *status);
  // Both replace `dst`. The default rename copies and deletes, and the default copy reads and writes.
  void (*rename_file)(const TF_Filesystem *fs, const char *src, const char *dst, TF_Status *status);
  void (*copy_file)(const TF_Filesystem *fs, const char *src, const char *dst, TF_Status *status);

  // The default uses `stat`.
  void (*path_exists)(const TF_Filesystem *fs, const char *path, TF_Status *status);
  // Never called.
  bool (*paths_exist)(const TF_Filesystem *fs, char **paths, int num_files, TF_Status **statuses);
  // The default uses the next two, which are called only then.
  void (*stat)(const TF_Filesystem *fs, const char *path, TF_FileStatistics *stats, TF_Status *status);
  bool (*is_directory)(const TF_Filesystem *fs, const char *path, TF_Status *status);
  int64_t (*get_file_size)(const TF_Filesystem *fs, const char *path, TF_Status *status);

  // Hands over a string. The default drops the scheme and the host, and resolves `.`, `..` and doubled slashes.
  char *(*translate_name)(const TF_Filesystem *fs, const char *uri);
  // Both hand over an array of strings, and return its length or -1. `glob` and its matches are whole URIs, and the
  // default uses `get_children`.
  int (*get_children)(const TF_Filesystem *fs, const char *path, char ***entries, TF_Status *status);
  int (*get_matching_paths)(const TF_Filesystem *fs, const char *glob, char ***entries, TF_Status *status);

  // The rest are never called.
  void (*flush_caches)(const TF_Filesystem *fs);
  int (*start_transaction)(const TF_Filesystem *fs, TF_TransactionToken **token, TF_Status *status);
  int (*end_transaction)(const TF_Filesystem *fs, TF_TransactionToken *token, TF_Status *status);
  int (*add_to_transaction)(const TF_Filesystem *fs, const char *path, TF_TransactionToken *token, TF_Status *status);
  int (*get_transaction_for_path)(const TF_Filesystem *fs, const char *path, TF_TransactionToken **token,
                                  TF_Status *status);
  int (*get_or_start_transaction_for_path)(const TF_Filesystem *fs, const char *path, TF_TransactionToken **token,
                                           TF_Status *status);
  char *(*decode_transaction_token)(const TF_Filesystem *fs, const TF_TransactionToken *token);
  void (*get_filesystem_configuration)(const TF_Filesystem *fs, TF_Filesystem_Option **options, int *num_options,
                                       TF_Status *status);
  void (*set_filesystem_configuration)(const TF_Filesystem *fs, const TF_Filesystem_Option *options, int num_options,
                                       TF_Status *status);
  void (*get_filesystem_configuration_option)(const TF_Filesystem *fs, const char *key, TF_Filesystem_Option **option,
                                              TF_Status *status);
  void (*set_filesystem_configuration_option)(const TF_Filesystem *fs, const TF_Filesystem_Option *option,
                                              TF_Status *status);
  void (*get_filesystem_configuration_keys)(const TF_Filesystem *fs, char **keys, int *num_keys, TF_Status *status);
} TF_FilesystemOps;

// A table with another ABI is refused. One with another API or size is used as far as both sides know it.
#define TF_RANDOM_ACCESS_FILE_OPS_ABI 0
#define TF_RANDOM_ACCESS_FILE_OPS_API 0
#define TF_RANDOM_ACCESS_FILE_OPS_SIZE sizeof(TF_RandomAccessFileOps)
#define TF_WRITABLE_FILE_OPS_ABI 0
#define TF_WRITABLE_FILE_OPS_API 0
#define TF_WRITABLE_FILE_OPS_SIZE sizeof(TF_WritableFileOps)
#define TF_READ_ONLY_MEMORY_REGION_OPS_ABI 0
#define TF_READ_ONLY_MEMORY_REGION_OPS_API 0
#define TF_READ_ONLY_MEMORY_REGION_OPS_SIZE sizeof(TF_ReadOnlyMemoryRegionOps)
#define TF_FILESYSTEM_OPS_ABI 0
#define TF_FILESYSTEM_OPS_API 0
#define TF_FILESYSTEM_OPS_SIZE sizeof(TF_FilesystemOps)

// One scheme, such as "hdfs". The name and the tables are handed over. A kind of file that is missing has NULL.
typedef struct TF_FilesystemPluginOps {
  char *scheme;
  int filesystem_ops_abi;
  int filesystem_ops_api;
  size_t filesystem_ops_size;
  TF_FilesystemOps *filesystem_ops;
  int random_access_file_ops_abi;
  int random_access_file_ops_api;
  size_t random_access_file_ops_size;
  TF_RandomAccessFileOps *random_access_file_ops;
  int writable_file_ops_abi;
  int writable_file_ops_api;
  size_t writable_file_ops_size;
  TF_WritableFileOps *writable_file_ops;
  int read_only_memory_region_ops_abi;
  int read_only_memory_region_ops_api;
  size_t read_only_memory_region_ops_size;
  TF_ReadOnlyMemoryRegionOps *read_only_memory_region_ops;
} TF_FilesystemPluginOps;

// The array is handed over. Both functions are required.
typedef struct TF_FilesystemPluginInfo {
  size_t num_schemes;
  TF_FilesystemPluginOps *ops;
  void *(*plugin_memory_allocate)(size_t size);
  void (*plugin_memory_free)(void *ptr);
} TF_FilesystemPluginInfo;

// `TF_InitPlugin` calls this for each scheme.
static inline void TF_SetFilesystemVersionMetadata(TF_FilesystemPluginOps *ops) {
#define FF_SET_VERSIONS(table, TABLE) \
  (ops->table##_abi = TABLE##_ABI, ops->table##_api = TABLE##_API, ops->table##_size = TABLE##_SIZE)
  FF_SET_VERSIONS(filesystem_ops, TF_FILESYSTEM_OPS);
  FF_SET_VERSIONS(random_access_file_ops, TF_RANDOM_ACCESS_FILE_OPS);
  FF_SET_VERSIONS(writable_file_ops, TF_WRITABLE_FILE_OPS);
  FF_SET_VERSIONS(read_only_memory_region_ops, TF_READ_ONLY_MEMORY_REGION_OPS);
#undef FF_SET_VERSIONS
}

// The plugin defines this, and fills in `plugin_info`, which starts as zeros.
extern TF_CAPI_EXPORT void TF_InitPlugin(TF_FilesystemPluginInfo *plugin_info);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // TENSORFLOW_C_EXPERIMENTAL_FILESYSTEM_FILESYSTEM_INTERFACE_H_
