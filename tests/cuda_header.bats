# Our tables against the cuda.h that is installed, so that a new toolkit cannot add state that a capture drops unseen.
load helpers

# What a graph file lacks on purpose. A capture warns of each of the last group.
LEFT_OUT=(
    # These are no attributes of a node: the first three become the data of edges, and the fourth is a stream's.
    CU_LAUNCH_ATTRIBUTE_{PROGRAMMATIC_EVENT,PROGRAMMATIC_STREAM_SERIALIZATION,LAUNCH_COMPLETION_EVENT}
    CU_LAUNCH_ATTRIBUTE_{SYNCHRONIZATION_POLICY,IGNORE,MAX} CU_LIMIT_MAX
    # These can only be read, or are for graphics contexts or for GPUs before Hopper.
    CU_LIMIT_{SHMEM_SIZE,CIG_ENABLED,CIG_SHMEM_FALLBACK_ENABLED,DEV_RUNTIME_SYNC_DEPTH}
    # These came after CUDA 13.0, and no driver that has them was at hand.
    CU_LAUNCH_ATTRIBUTE_{PORTABLE_CLUSTER_SIZE_MODE,SHARED_MEMORY_MODE} CU_LIMIT_PER_BLOCK_MEMORY_SIZE
    CU_GRAPH_NODE_TYPE_{MEMCPY_BATCH,RESERVED_16,EXTERNAL_ENGINE,FABRIC_CPY_BATCH}
)

# lacking HEADER: prints each attribute, limit and node type of it that is neither in a table nor left out.
lacking() {
    {
        printf '%s\n' "${LEFT_OUT[@]}"
        sed -nE 's/^ +X\([A-Z0-9_]+, ([A-Z_]+),.*/CU_LAUNCH_ATTRIBUTE_\1/p; s/^ +X\(([A-Z0-9_]+), ".*/CU_LIMIT_\1/p' \
            "$ROOT/include/model/attributes.h"
        sed -nE 's/^ +X\([A-Z_]+, "[a-z_]+", "([A-Z_]+)".*/CU_GRAPH_NODE_TYPE_\1/p' "$ROOT/include/model/node.h"
    } | sort >known
    grep -oE '\bCU_(LAUNCH_ATTRIBUTE|LIMIT|GRAPH_NODE_TYPE)_[A-Z0-9_]+ *=' "$1" | tr -d ' =' | sort -u | comm -23 - known
}

@test "cuda.h has no launch attribute, limit or node type that the tables lack" {
    command -v nvcc >/dev/null || skip "needs nvcc"
    echo '#include <cuda.h>' >header.cu
    nvcc -E header.cu >header
    run -0 lacking header
    [[ -z $output ]] || { echo "not in our tables: $output" && false; }

    sed -E 's/(CU_LAUNCH_ATTRIBUTE_PRIORITY|CU_GRAPH_NODE_TYPE_HOST)\b/\1_NEW/' header >newer
    run -0 lacking newer
    [[ $output == $'CU_GRAPH_NODE_TYPE_HOST_NEW\nCU_LAUNCH_ATTRIBUTE_PRIORITY_NEW' ]]
}
