# `make && ./graph` builds, runs, checks and times the graph. It needs a C compiler and the CUDA Toolkit.
CUDA_HOME ?= $(or $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))),/usr/local/cuda)
CUDA_LIBRARIES ?= $(firstword $(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib))
CFLAGS ?= -O2 -Wall -Wextra

# The checks must round each operation as the graph file does, so there is no fused multiply-add.
override CFLAGS += -pipe -std=gnu11 -ffp-contract=off -I. -Iharness -isystem $(CUDA_HOME)/include
override CPPFLAGS += -DCUDA_LIBRARIES='"$(CUDA_LIBRARIES)"'
OBJECTS = graph.o main.o $(patsubst %.c,%.o,$(wildcard harness/*.c))

graph: $(OBJECTS)
	$(CC) $(LDFLAGS) -o $@ $(OBJECTS) -L$(CUDA_LIBRARIES)/stubs -lcuda -ldl -lm

$(OBJECTS): graph.h $(wildcard harness/*.h)

# This code runs once for each node, so optimising it gains nothing, and takes minutes for a large graph.
graph.o: override CFLAGS += -O0

clean:
	rm -f graph $(OBJECTS)

.PHONY: clean
