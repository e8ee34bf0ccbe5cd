//===- Machine.h - The emulated devices, memory and streams -----*- C++ -*-===//
//
// Device memory is heap memory that ASan poisons except while its own device
// works. Work waits in its stream for as long as CUDA's rules allow.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_MACHINE_H
#define QRT_DOUBLES_MACHINE_H

#include "Control.h"
#include "Grid.h"

#include <functional>
#include <map>
#include <random>

namespace qrt::emulator {

/// Fills memory that nothing has written. It is NaN in every float type.
constexpr int kUnwrittenByte = 0xff;

/// Ends the program, for what CUDA leaves undefined or a caller may overlook.
[[noreturn]] __attribute__((format(printf, 1, 2))) void die(const char *format,
                                                            ...);

/// An entry of a stream or a graph.
struct Work {
  static Work copy(std::function<void()> run) {
    return {std::move(run), nullptr, false};
  }
  /// A kernel whose threads are not emulated.
  static Work kernel(std::function<void()> run) {
    return {std::move(run), nullptr, true};
  }

  std::function<void()> run;
  /// In place of `run`.
  std::shared_ptr<const Launch> launch;
  bool isKernel;
};

struct Stream {
  int device = 0;
  /// Whether it waits for the device's default stream, and that for it.
  bool isBlocking = true;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  std::vector<Work> queued = {}, captured = {};
};

struct DeviceModel {
  int capability, multiprocessors;
  /// Of one multiprocessor.
  int threads, blocks, sharedBytes;
  /// What the system takes of that for each block.
  int reservedBytes;
};

struct Device : DeviceModel {
  int sharedLimit() const { return sharedBytes - reservedBytes; }

  Stream defaultStream = {};
  /// What cudaFuncSetAttribute has allowed each kernel.
  std::map<const void *, int> allowedShared = {};
  size_t usedBytes = 0;
  cudaError_t stickyError = cudaSuccess;
};

enum class Kind { Stream, Graph, Instance, Library, Blas };

class Machine {
public:
  explicit Machine(const Setup &setup);

  /// The start of a runtime call: gives any error that precedes its own.
  cudaError_t enter(const char *function, bool needsContext = true);
  /// Gives the injected code if this call is the one to fail, or else 0.
  int takeFailure(const char *function);
  Device &device() { return devices[currentDevice]; }

  void *allocate(size_t bytes);
  void release(void *memory);
  /// The device whose allocation holds `address`, or -1.
  int ownerOf(const void *address) const;
  bool isOnDevice(const void *address, size_t bytes, int device) const;

  template <typename T>
  T *create(Kind kind, T value) {
    auto object = std::make_shared<T>(std::move(value));
    objects[object.get()] = {kind, object};
    return object.get();
  }
  /// Dies unless `handle` is a live object of this kind.
  template <typename T>
  T &find(Kind kind, const void *handle) {
    return *static_cast<T *>(findObject(kind, handle));
  }
  void destroy(Kind kind, const void *handle);
  size_t countResources() const { return objects.size() + allocations.size(); }

  Stream &stream(cudaStream_t handle);
  /// Fails if `stream` is the default one and would wait for a capture.
  cudaError_t checkImplicitWait(const Stream &stream);
  /// Fails during any capture, and invalidates it.
  cudaError_t checkNoCapture();
  cudaError_t enqueue(Stream &stream, Work work);
  cudaError_t synchronize(Stream &stream);
  cudaError_t synchronize(int device);

  std::vector<Device> devices;
  bool hasDriver;
  int currentDevice = 0, runningDevice = -1;
  cudaError_t lastError = cudaSuccess;
  std::mt19937 random;
  std::vector<LoadedLaunch> loadedLaunches;
  struct {
    std::string function;
    int skipped = 0, code = 0;
    bool hasHappened = false;
  } failure;

private:
  struct Allocation {
    size_t bytes;
    int device;
  };
  struct Object {
    Kind kind;
    std::shared_ptr<void> value;
  };

  void *findObject(Kind kind, const void *handle);
  std::vector<Stream *> createdStreams();
  /// The streams whose work comes before any new work of `stream`.
  std::vector<Stream *> implicitPeers(const Stream &stream);
  void drain(Stream &stream);

  std::map<const char *, Allocation, std::greater<>> allocations;
  std::map<const void *, Object> objects;
};

Machine &machine();

} // namespace qrt::emulator

#endif // QRT_DOUBLES_MACHINE_H
