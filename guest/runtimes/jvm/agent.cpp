// A JVMTI agent that patches the JDK's generators as their classes are loaded.
//
// It asks for no capability. Seeing the very first classes would turn class-data sharing off, and
// no generator is among them.
#include "agent.h"

#include <jvmti.h>

#include <algorithm>
#include <atomic>
#include <span>

#include "hook.h"
#include "patches.h"

namespace unclone::runtimes::jvm {
namespace {

/// A patch checks the members that it names, but not that draws still pass through them.
constexpr std::array kTestedReleases{11, 17, 21, 25};

struct Agent {
  jvmtiEnv* jvmti = nullptr;
  Words words{};
  /// In the order of kPatches.
  std::array<std::atomic<bool>, kPatches.size()> applied{};
};

constinit Agent agent;  // NOLINT(*-non-const-global-variables): callbacks are given no context

void release(void* memory) {
  agent.jvmti->Deallocate(static_cast<unsigned char*>(memory));
}

bool is_tested_vm() {
  jint version = 0;
  char* name = nullptr;
  if (agent.jvmti->GetVersionNumber(&version) != JVMTI_ERROR_NONE ||
      agent.jvmti->GetSystemProperty("java.vm.name", &name) != JVMTI_ERROR_NONE) {
    return false;
  }
  const bool is_hotspot = std::string_view(name).ends_with("64-Bit Server VM");
  release(name);
  const int major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
  return is_hotspot && std::ranges::find(kTestedReleases, major) != kTestedReleases.end();
}

bool rewrite(const Patch& patch, std::string_view bytes, jint* new_size,
             unsigned char** new_bytes) {
  // Another agent may redefine a class with bytes that it got from the VM.
  if (bytes.find(kAddedPrefix) != std::string_view::npos) return true;
  const std::optional<ClassFile> file = ClassFile::parse(bytes);
  if (!file) return false;
  ClassEditor editor(*file);
  patch.apply(editor, agent.words);
  Writer out;
  if (!editor.write(out)) return false;
  const auto size = static_cast<jint>(out.size());
  if (agent.jvmti->Allocate(size, new_bytes) != JVMTI_ERROR_NONE) return false;
  std::ranges::copy(out.bytes(), *new_bytes);
  *new_size = size;
  return true;
}

void note_unpatched(const Patch& patch) {
  (patch.is_cryptographic ? note_cryptographic_gap : note_gap)(patch.gap);
}

void on_class_file(jvmtiEnv*, JNIEnv*, jclass redefined, jobject loader, const char* name, jobject,
                   jint size, const unsigned char* bytes, jint* new_size,
                   unsigned char** new_bytes) {
  if (name == nullptr) return;
  const std::string_view class_name = name;
  if (has_prefix(class_name, "jdk/random/") || has_prefix(class_name, "jdk/internal/random/")) {
    note_gap("Java's RandomGenerator algorithms are in use");
  }
  if (loader != nullptr) return;
  for (size_t at = 0; at < kPatches.size(); ++at) {
    if (kPatches[at].class_name != class_name) continue;
    // A redefinition must have the members that the class was loaded with.
    if (redefined != nullptr && !agent.applied[at]) return;
    const std::string_view content(reinterpret_cast<const char*>(bytes), size);
    if (rewrite(kPatches[at], content, new_size, new_bytes)) {
      agent.applied[at] = true;
    } else {
      note_unpatched(kPatches[at]);
    }
  }
}

/// Looks for generators that were loaded too early to be seen.
void on_vm_ready(jvmtiEnv* jvmti, JNIEnv* jni, jthread) {
  jint count = 0;
  jclass* loaded = nullptr;
  if (jvmti->GetLoadedClasses(&count, &loaded) != JVMTI_ERROR_NONE) {
    return note_gap("the JVM's classes could not be listed");
  }
  // -Xcheck:jni warns of more references than were announced.
  if (jni->EnsureLocalCapacity(count) != JNI_OK) jni->ExceptionClear();
  for (jclass type : std::span(loaded, count)) {
    const ClassName name(type);
    for (size_t at = 0; at < kPatches.size(); ++at) {
      if (name.view() == kPatches[at].class_name && !agent.applied[at])
        note_unpatched(kPatches[at]);
    }
    jni->DeleteLocalRef(type);
  }
  release(static_cast<void*>(loaded));
  note_covered("java");
}

bool subscribe() {
  jvmtiEventCallbacks callbacks{};
  callbacks.ClassFileLoadHook = on_class_file;
  callbacks.VMInit = on_vm_ready;
  const auto enable = [](jvmtiEvent event) {
    return agent.jvmti->SetEventNotificationMode(JVMTI_ENABLE, event, nullptr) == JVMTI_ERROR_NONE;
  };
  return agent.jvmti->SetEventCallbacks(&callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
         enable(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK) && enable(JVMTI_EVENT_VM_INIT);
}

void start(JavaVM* vm) {
  // The option comes twice when the launcher restarts itself, or a parent passes its options on.
  if (agent.jvmti != nullptr) return;
  if (vm->GetEnv(reinterpret_cast<void**>(&agent.jvmti), JVMTI_VERSION_1_2) != JNI_OK ||
      !is_tested_vm()) {
    return note_gap("this version of Java is not recognised");
  }
  Words& words = agent.words;
  if (register_range(&words.salt, sizeof words.salt, UNCLONE_REFILL | UNCLONE_FRESH_ONLY) &&
      register_range(&words.epoch, sizeof words.epoch, UNCLONE_REFILL) && !subscribe()) {
    note_gap("the JVM refused our agent");
  }
}

}  // namespace

ClassName::ClassName(jclass type) {
  agent.jvmti->GetClassSignature(type, &signature_, nullptr);
  if (signature_ == nullptr || signature_[0] != 'L') return;
  name_ = signature_ + 1;
  name_.remove_suffix(1);
}

ClassName::~ClassName() {
  release(signature_);
}

}  // namespace unclone::runtimes::jvm

/// Any other result would stop the JVM.
UNCLONE_EXPORT jint Agent_OnLoad(JavaVM* vm, char* /*options*/, void* /*reserved*/) {
  unclone::runtimes::jvm::start(vm);
  return JNI_OK;
}
