// Takes CUPTI before CUDA starts, as a profiler does.
#include "common.h"

#include <cupti.h>

static void CUPTIAPI ignore(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}

int main() {
    CUpti_SubscriberHandle subscriber = NULL;
    CHECK(cuptiSubscribe(&subscriber, ignore, NULL));
    print_digest(device_floats(1), sizeof(float));
}
