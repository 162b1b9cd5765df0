package tarn;

import io.delta.storage.HDFSLogStore;
import io.delta.storage.S3SingleDriverLogStore;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** Delta's default log stores for a disk and for S3, but for how they create a commit's file. */
public final class DeltaLogStores {
    public static class Local extends HDFSLogStore {
        public Local(Configuration settings) {
            super(settings);
        }

        @Override
        public void write(Path path, Iterator actions, Boolean overwrite, Configuration settings) throws IOException {
            if (overwrite.booleanValue()) super.write(path, actions, overwrite, settings);
            else create(path, actions, settings);
        }
    }

    public static class S3 extends S3SingleDriverLogStore {
        public S3(Configuration settings) {
            super(settings);
        }

        @Override
        public void write(Path path, Iterator actions, Boolean overwrite, Configuration settings) throws IOException {
            if (overwrite.booleanValue()) super.write(path, actions, overwrite, settings);
            else create(path, actions, settings);
        }
    }

    static void create(Path path, Iterator actions, Configuration settings) throws IOException {
        ByteArrayOutputStream lines = new ByteArrayOutputStream();
        while (actions.hasNext()) lines.write((actions.next() + "\n").getBytes(StandardCharsets.UTF_8));
        Commits.create(path.getFileSystem(settings), path, lines.toByteArray());
    }
}
