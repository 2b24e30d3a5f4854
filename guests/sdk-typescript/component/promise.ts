// A Promise that runs its callbacks at once. QuickJS runs none within an export, and a hook waits for nothing.

type Callback = (value: unknown) => unknown;

export class EagerPromise {
  outcome?: { isFulfilled: boolean; value: unknown };
  private waiting: (() => void)[] = [];

  constructor(start: (resolve: Callback, reject: Callback) => void) {
    const reject = (value: unknown): void => this.settle(false, value);
    const resolve = (value: unknown): void => {
      if (value instanceof EagerPromise) {
        value.then(resolve, reject);
      } else {
        this.settle(true, value);
      }
    };
    try {
      start(resolve, reject);
    } catch (error) {
      reject(error);
    }
  }

  private settle(isFulfilled: boolean, value: unknown): void {
    this.outcome ??= { isFulfilled, value };
    for (const resume of this.waiting.splice(0)) {
      resume();
    }
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a Promise.
  then(onFulfilled?: Callback, onRejected?: Callback): EagerPromise {
    return new EagerPromise((resolve, reject) => {
      const resume = (): void => {
        const { isFulfilled, value } = this.outcome ?? {};
        const callback = isFulfilled ? onFulfilled : onRejected;
        if (callback) {
          new EagerPromise((done) => done(callback(value))).forward(resolve, reject);
        } else {
          (isFulfilled ? resolve : reject)(value);
        }
      };
      this.whenSettled(resume);
    });
  }

  private forward(resolve: Callback, reject: Callback): void {
    this.whenSettled(() => (this.outcome?.isFulfilled ? resolve : reject)(this.outcome?.value));
  }

  private whenSettled(resume: () => void): void {
    if (this.outcome) {
      resume();
    } else {
      this.waiting.push(resume);
    }
  }

  catch(onRejected: Callback): EagerPromise {
    return this.then(undefined, onRejected);
  }

  static resolve(value: unknown): EagerPromise {
    return new EagerPromise((resolve) => resolve(value));
  }

  static reject(error: unknown): EagerPromise {
    return new EagerPromise((_, reject) => reject(error));
  }

  static all(items: Iterable<unknown>): EagerPromise {
    const values: unknown[] = [];
    let chain = EagerPromise.resolve(undefined);
    for (const item of items) {
      chain = chain.then(() => item).then((value) => values.push(value));
    }
    return chain.then(() => values);
  }
}

Object.assign(globalThis, { Promise: EagerPromise });
