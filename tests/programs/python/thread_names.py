import threading


def work(new_name=None):
    if new_name:
        threading.current_thread().name = new_name
    ready.release()
    done.wait()


ready, done = threading.Semaphore(0), threading.Event()
threads = [threading.Thread(target=work, name="a name that is longer than the kernel's"),
           threading.Thread(target=work, args=["renamed by itself, café"]),
           threading.Thread(target=work)]
for thread in threads:
    thread.start()
    ready.acquire()
threads[2].name = "renamed by another thread"
done.set()
