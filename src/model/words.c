// The words and keys of the file's fixed sets, with CUDA's own names as aliases.
#include "model/plan.h"

#define NODE_TYPE_WORD(name, word, driver, runtime) {word, "CU_GRAPH_NODE_TYPE_" driver " cudaGraphNodeType" runtime},
const Word NODE_TYPE_WORDS[] = {NODE_TYPES(NODE_TYPE_WORD){0}};

#define FLAG(name, runtime)                                                                                            \
    { name, "CUDA_GRAPH_INSTANTIATE_FLAG_" name " cudaGraphInstantiateFlag" runtime }

const Word FLAG_WORDS[] = {
    FLAG("auto_free_on_launch", "AutoFreeOnLaunch"),
    FLAG("upload", "Upload"),
    FLAG("device_launch", "DeviceLaunch"),
    FLAG("use_node_priority", "UseNodePriority"),
    {0},
};

const Word PORT_WORDS[] = {
    {"default", "CU_GRAPH_KERNEL_NODE_PORT_DEFAULT cudaGraphKernelNodePortDefault"},
    {"programmatic", "CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC cudaGraphKernelNodePortProgrammatic"},
    {"launch_order", "CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER cudaGraphKernelNodePortLaunchCompletion"},
    {0},
};

const char *const EDGE_NAMES[] = {"default", "programmatic", "programmatic launch_order", "launch_order"};

const Word CACHE_WORDS[] = {
    {"default", "none prefer_none CU_FUNC_CACHE_PREFER_NONE cudaFuncCachePreferNone"},
    {"prefer_shared", "CU_FUNC_CACHE_PREFER_SHARED cudaFuncCachePreferShared"},
    {"prefer_l1", "CU_FUNC_CACHE_PREFER_L1 cudaFuncCachePreferL1"},
    {"prefer_equal", "CU_FUNC_CACHE_PREFER_EQUAL cudaFuncCachePreferEqual"},
    {0},
};

#define LIMIT_KEY(name, key, help, most) {key, help, FORM_SCALAR},
const Key LIMIT_KEYS[] = {CONTEXT_LIMITS(LIMIT_KEY){0}};

const Key WORK_KEYS[] = {
    [WORK_BYTES] = {"bytes", "The bytes of global memory that a run reads and writes.", FORM_SCALAR},
    [WORK_FLOPS] = {"flops", "Its floating-point operations.", FORM_SCALAR},
    [WORK_ITEMS] = {"items", "Whatever else it counts, such as elements or tokens.", FORM_SCALAR},
    {0},
};

const Word MEMORY_WORDS[] = {{"device"}, {"pinned"}, {"pageable"}, {"managed"}, {"array"}, {0}};
const Word ARRAY_LAYOUT_WORDS[] = {{"plain"}, {"layered"}, {"cubemap"}, {"layered_cubemap"}, {0}};

const Word METHOD_WORDS[] = {{"graph"}, {"nodes"}, {"reinstantiate"}, {0}};

#define REFUSAL(name, runtime)                                                                                         \
    { name, "CU_GRAPH_EXEC_UPDATE_ERROR_" name " cudaGraphExecUpdateError" runtime }

const Word UPDATE_RESULT_WORDS[] = {
    {"success", "CU_GRAPH_EXEC_UPDATE_SUCCESS cudaGraphExecUpdateSuccess"},
    {"error", "CU_GRAPH_EXEC_UPDATE_ERROR cudaGraphExecUpdateError"},
    REFUSAL("topology_changed", "TopologyChanged"),
    REFUSAL("node_type_changed", "NodeTypeChanged"),
    REFUSAL("function_changed", "FunctionChanged"),
    REFUSAL("parameters_changed", "ParametersChanged"),
    REFUSAL("not_supported", "NotSupported"),
    REFUSAL("unsupported_function_change", "UnsupportedFunctionChange"),
    REFUSAL("attributes_changed", "AttributesChanged"),
    {0},
};

const char *update_result_name(UpdateResult result) {
    return result == UPDATE_UNKNOWN ? "unknown" : UPDATE_RESULT_WORDS[result].name;
}
