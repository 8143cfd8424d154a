/** The page's frame: saved chats at the side, and beside them either the choice of a model or a chat. */

import { ChevronDown, Gauge, Menu, SlidersHorizontal } from "lucide-preact";
import { useRef } from "preact/hooks";
import { BenchmarkPanel } from "./benchmark/benchmark-panel.tsx";
import { active } from "./chats/library.ts";
import { goTo } from "./chats/navigation.ts";
import { Sidebar } from "./chats/sidebar.tsx";
import { StorageWarning } from "./chats/storage-warning.tsx";
import { Conversation } from "./conversation/conversation.tsx";
import { isPickerOpen, titleOf } from "./loading/choice.ts";
import { loaded } from "./loading/loaded.ts";
import { Picker } from "./loading/picker.tsx";
import { UpdateNotice } from "./offline/update-notice.tsx";
import { SettingsPanel } from "./settings/settings-panel.tsx";
import { IconButton } from "./ui/buttons.tsx";
import { Notices } from "./ui/notices.tsx";
import { openPanel, Panel } from "./ui/panel.tsx";

export function App() {
  const main = useRef<HTMLElement>(null);
  const showPanel = (name?: typeof openPanel.value) => () => {
    openPanel.value = name;
  };
  const showsPicker = isPickerOpen.value || (!loaded.value && !active.value);
  return (
    <>
      <button type="button" class="skip" onClick={() => (showsPicker ? main.current?.focus() : goTo())}>
        Skip the list of chats
      </button>
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        <header class="top-bar">
          <IconButton label="Chats" icon={Menu} popovertarget="sidebar" />
          <ModelButton showsPicker={showsPicker} />
          <IconButton label="Benchmark" icon={Gauge} onClick={showPanel("benchmark")} />
          <IconButton label="Settings" icon={SlidersHorizontal} onClick={showPanel("settings")} />
        </header>
        <UpdateNotice />
        <StorageWarning />
        {showsPicker ? <Picker /> : <Conversation />}
        <Notices />
      </main>
      {openPanel.value === "settings" && (
        <Panel title="Settings" onClose={showPanel()}>
          <SettingsPanel />
        </Panel>
      )}
      {openPanel.value === "benchmark" && (
        <Panel title="Benchmark" onClose={showPanel()}>
          <BenchmarkPanel />
        </Panel>
      )}
    </>
  );
}

function ModelButton({ showsPicker }: { showsPicker: boolean }) {
  if (!loaded.value && !active.value) return <p class="wordmark">shaderlm</p>;
  const title = loaded.value ? titleOf(loaded.value.choice) : "No model";
  return (
    <button
      type="button"
      class="quiet model-button"
      aria-label={`Change model: ${title}`}
      aria-expanded={showsPicker}
      onClick={() => {
        isPickerOpen.value = !showsPicker;
      }}
    >
      <span class={loaded.value ? "dot good" : "dot"} />
      <span class="clipped">{title}</span>
      <ChevronDown />
    </button>
  );
}
