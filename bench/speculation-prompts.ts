/** SmolLM2-135M-Instruct in 4 bits answers the first with the edited code, and the second without looping. */

const CODE = `class Inventory:
    def __init__(self):
        self.items = {}

    def add(self, name, count, price):
        if count <= 0:
            raise ValueError("count must be positive")
        old_count, _ = self.items.get(name, (0, price))
        self.items[name] = (old_count + count, price)

    def remove(self, name, count):
        if name not in self.items:
            raise KeyError(name)
        old_count, price = self.items[name]
        if count > old_count:
            raise ValueError("not enough in stock")
        if count == old_count:
            del self.items[name]
        else:
            self.items[name] = (old_count - count, price)

    def total_value(self):
        return sum(count * price for count, price in self.items.values())

    def low_stock(self, threshold=5):
        return sorted(name for name, (count, _) in self.items.items() if count < threshold)

    def report(self):
        lines = []
        for name, (count, price) in sorted(self.items.items()):
            lines.append(f"{name}: {count} at {price:.2f}")
        lines.append(f"Total: {self.total_value():.2f}")
        return "\\n".join(lines)`;

const FENCE = "```";

export const EDIT_PROMPT = `${FENCE}python\n${CODE}\n${FENCE}\n\nUpdate the code so that the default threshold is 10.`;
export const PROSE_PROMPT = "Explain why the sky is blue, and why sunsets are red.";
