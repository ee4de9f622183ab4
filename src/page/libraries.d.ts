/** Types for what the page imports and has none: style sheets, and as much of d3-flame-graph as is used. */
declare module "*.css";

declare module "d3-flame-graph" {
  export interface Frame<Data> {
    readonly data: Data;
    readonly parent: Frame<Data> | null;
    readonly children?: readonly Frame<Data>[];
  }

  export interface FlameGraph<Data> {
    (selection: unknown): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    minFrameSize(pixels: number): this;
    inverted(on: boolean): this;
    resetHeightOnZoom(on: boolean): this;
    transitionDuration(milliseconds: number): this;
    getValue(value: (frame: Data | Frame<Data>) => number): this;
    getName(name: (frame: Frame<Data>) => string): this;
    setLabelHandler(label: (frame: Frame<Data>) => string): this;
    setColorMapper(colour: (frame: Frame<Data>) => string): this;
    onClick(handler: (frame: Frame<Data>) => void): this;
    onHover(handler: (frame: Frame<Data>) => void): this;
    zoomTo(frame: Frame<Data>): void;
  }

  export default function flamegraph<Data>(): FlameGraph<Data>;
}
